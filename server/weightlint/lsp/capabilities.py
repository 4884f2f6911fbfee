"""What the client has said that it can do."""

from dataclasses import dataclass

from lsprotocol import types


@dataclass
class ClientSupport:
    """A client that describes a feature gets only the parts that it names. One that says nothing of it gets all.

    The server's own requests are different: they go only to a client that has asked for them.
    """

    markdown_hovers: bool = True
    related_information: bool = True
    code_descriptions: bool = True
    diagnostic_versions: bool = True
    code_action_literals: bool = True
    preferred_actions: bool = True
    link_tooltips: bool = True
    folder_completions: bool = True
    hint_refresh: bool = False
    file_events: bool = False


def client_support(capabilities: types.ClientCapabilities) -> ClientSupport:
    support = ClientSupport()
    documents = capabilities.text_document or types.TextDocumentClientCapabilities()
    workspace = capabilities.workspace or types.WorkspaceClientCapabilities()
    if documents.hover and (formats := documents.hover.content_format):
        support.markdown_hovers = types.MarkupKind.Markdown in formats
    if diagnostics := documents.publish_diagnostics:
        support.related_information = bool(diagnostics.related_information)
        support.code_descriptions = bool(diagnostics.code_description_support)
        support.diagnostic_versions = diagnostics.version_support is not False
    if actions := documents.code_action:
        support.code_action_literals = actions.code_action_literal_support is not None
        support.preferred_actions = bool(actions.is_preferred_support)
    if documents.document_link:
        support.link_tooltips = bool(documents.document_link.tooltip_support)
    if documents.completion:
        kinds = documents.completion.completion_item_kind
        support.folder_completions = bool(kinds and kinds.value_set)
    if workspace.inlay_hint:
        support.hint_refresh = bool(workspace.inlay_hint.refresh_support)
    if workspace.did_change_watched_files:
        support.file_events = bool(workspace.did_change_watched_files.dynamic_registration)
    return support
