"""Hover, completion, inlay hints and code actions: each asks a worker about a document, and translates the answer."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeVar

from lsprotocol import types
from pygls.workspace import TextDocument

from weightlint.code.results import Span
from weightlint.ide.code import actions, completion, hints, hover
from weightlint.lsp.code.diagnostics import FOREGROUND, Diagnostics
from weightlint.lsp.code.snapshot import Snapshot
from weightlint.lsp.server import Server, log
from weightlint.records import WeightlintError

T = TypeVar("T")

_ITEM_KINDS = {
    "key": types.CompletionItemKind.Field,
    "module": types.CompletionItemKind.Module,
    "file": types.CompletionItemKind.File,
    "folder": types.CompletionItemKind.Folder,
}


def register(server: Server, diagnostics: Diagnostics) -> None:
    async def ask(snapshot: Snapshot, at: Span, job: Callable[..., T], *arguments: object) -> T | None:
        """These requests come with every keystroke, so a failure goes to the log. Diagnostics tell the user once."""
        context = await diagnostics.context(snapshot, at.path)
        try:
            return (
                await server.run_for_keystroke(partial(job, context, *arguments), *FOREGROUND)
                if context.entries
                else None
            )
        except WeightlintError as error:
            log.error("%s", error)
            return None

    async def on_hover(document: TextDocument, offset: int) -> types.Hover | None:
        snapshot, position = Snapshot(server), server.positions(document.source).position(offset)
        if not (at := snapshot.span(document.uri, position, position)):
            return None
        if not (answer := await ask(snapshot, at, hover.hover, at.start, server.command_links)):
            return None
        content = server.hover_content(answer.markdown)
        return types.Hover(content, snapshot.location(Span(at.path, answer.start, answer.end)).range)

    server.hover_sources.append(on_hover)
    server.listen(types.WORKSPACE_DID_CHANGE_CONFIGURATION, diagnostics.refresh_hints)

    @server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=['"', "'", "/"]))
    async def on_completion(params: types.CompletionParams) -> dict[str, object] | None:
        snapshot = Snapshot(server)
        at = snapshot.span(params.text_document.uri, params.position, params.position)
        with diagnostics.held():
            choices = await ask(snapshot, at, completion.complete, at.start) if at else None
        if not at or not choices:
            return None
        # Plain JSON: to convert hundreds of typed items would take a third of the answer's time.
        place = snapshot.location(Span(at.path, choices.start, choices.end)).range
        replaced = {"start": _plain(place.start), "end": _plain(place.end)}
        kinds = dict(_ITEM_KINDS)
        if not server.client_support.folder_completions:
            kinds["folder"] = kinds["file"]
        items = [
            {
                "label": item.label,
                "kind": kinds[item.kind].value,
                "detail": item.detail,
                "sortText": f"{rank:04}",
                "filterText": text,
                "textEdit": {"range": replaced, "newText": text},
            }
            for rank, (item, text) in enumerate(choices.items)
        ]
        return {"isIncomplete": choices.is_cut, "items": items}

    @server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
    async def on_hints(params: types.InlayHintParams) -> list[types.InlayHint]:
        snapshot, switches = Snapshot(server), server.settings.get("inlayHints")
        wanted = (
            not isinstance(switches, Mapping) or switches.get(sort) is not False for sort in ("loads", "stateDicts")
        )
        if not (at := snapshot.span(params.text_document.uri, params.range.start, params.range.end)):
            return []
        return [
            types.InlayHint(
                snapshot.location(Span(at.path, hint.offset, hint.offset)).range.start,
                hint.label,
                tooltip=hint.tooltip,
                padding_left=True,
            )
            for hint in await ask(snapshot, at, hints.hints, at.start, at.end, *wanted) or ()
        ]

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix]))
    async def on_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        if not server.client_support.code_action_literals:
            return []
        snapshot = Snapshot(server)
        at = snapshot.span(params.text_document.uri, params.range.start, params.range.end)
        if not at or types.CodeActionKind.QuickFix not in (params.context.only or [types.CodeActionKind.QuickFix]):
            return []
        available, closed = await ask(snapshot, at, actions.actions, at.start, at.end) or ([], {})
        for problem in diagnostics.in_description(snapshot, at):
            available += [actions.Action(fix, problem, is_preferred=not fix.risk) for fix in problem.fixes]
        if not server.command_links:  # Only our own extension has these commands.
            available = [action for action in available if not (action.picker or action.runs)]
        offered = [_code_action(snapshot, action, closed) for action in available]
        if not server.client_support.preferred_actions:
            for action in offered:
                action.is_preferred = None
        return offered


def _plain(position: types.Position) -> dict[str, int]:
    return {"line": position.line, "character": position.character}


def _code_action(snapshot: Snapshot, action: actions.Action, closed: Mapping[str, str]) -> types.CodeAction:
    if picker := action.picker:
        place = snapshot.location(picker.edit.span)
        before, _, after = picker.edit.text.partition(actions.PLACEHOLDER)
        binding = {
            "uri": place.uri,
            "line": place.range.start.line,
            "before": before,
            "after": after,
            "root": picker.root.as_uri(),
            "takesFolder": picker.takes_folder,
        }
        command = types.Command(action.title, "weightlint.bindLoad", arguments=[binding])
        return types.CodeAction(action.title, types.CodeActionKind.QuickFix, command=command)
    if action.runs:
        command = types.Command(action.title, "weightlint.checkByRunning", arguments=[action.runs.as_uri()])
        return types.CodeAction(action.title, types.CodeActionKind.QuickFix, command=command)
    changes: defaultdict[str, list[types.TextEdit]] = defaultdict(list)
    for edit in action.fix.edits:
        place = snapshot.location(edit.span, closed)
        changes[place.uri].append(types.TextEdit(place.range, edit.text))
    return types.CodeAction(
        action.title,
        types.CodeActionKind.QuickFix,
        diagnostics=[snapshot.diagnostic(action.problem, closed)] if action.problem else None,
        is_preferred=action.is_preferred or None,
        edit=types.WorkspaceEdit(dict(changes)),
    )
