"""Following a checkpoint through the code."""

import argparse

import pytest
import torch
from transformers import BatchEncoding


def test_a_mistyped_key_is_offered_its_nearest(project):
    project.check("""
        state = torch.load("last.pt")["statedict"]
        #                             ^^^^^^^^^^^ unknown-key: Did you mean `state_dict`?
        state = torch.load("last.pt").pop("head.bias")
        #                                 ^^^^^^^^^^^ unknown-key: one level down, in `state_dict`
    """)


def test_a_dict_of_weights_is_no_model(project):
    project.save("batch.pt", BatchEncoding({"input_ids": torch.ones(2)}))
    project.save("whole.pt", torch.nn.Linear(2, 2))
    project.check("""
        model = torch.load("net.pt")
        if hasattr(model, "state_dict"):
            model.state_dict()
        if not isinstance(model, dict):
            model.eval()
        if isinstance(model, nn.Module):
            model.eval()
        with contextlib.suppress(AttributeError):
            model.eval()
        torch.load("batch.pt", weights_only=False).to("cpu")
        torch.load("whole.pt", weights_only=False).eval()
        torch.load(sys.argv[1]).eval()
        r = model.eval()
        #   ^^^^^^^^^^ not-a-module: `net.pt` holds a dict, not a model, so it has no `eval`
        r = torch.load("last.pt")["state_dict"].to("cpu")
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ not-a-module: `last.pt` under `state_dict` holds
        r = load_file("net.safetensors").half()
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ not-a-module
    """)


def test_a_change_shows_through_an_alias_but_not_through_a_copy(project):
    project.check("""
        first = torch.load("last.pt")
        alias, twin = first, dict(first)
        del alias["epoch"]
        twin["epoch"], first["epoch"]
        #                    ^^^^^^^ unknown-key
    """)


@pytest.mark.parametrize(
    "change",
    [
        "migrate(alias)",
        "migrate([alias])",
        "migrate(lambda: alias.update(step=1))",
        "alias[sys.argv[1]] = 1",
        "alias.update(json.loads(sys.argv[1]))",
        'if sys.argv[1:]: alias["step"] = 1',
        'for word in sys.argv: alias.setdefault("step", word)',
        '(alias if sys.argv[1:] else {})["step"] = 1',
        'alias |= {"step": 1}',
        'def steps():\n    alias["step"] = 1\n    yield\nlist(steps())',
        'count = 0\nfor word in sys.argv:\n    if count: alias["step"] = 1\n    count += 1',
    ],
)
def test_what_may_have_added_a_key_silences_it(project, change):
    project.check(f'from legacy import migrate\nalias = state = torch.load("last.pt")\n{change}\nstate["step"]')


@pytest.mark.parametrize(
    "use",
    [
        'if "ema" in state: state["ema"]',
        'state.get("ema") and state["ema"]',
        'if state["epoch"] > 5: state["ema"]',
        'big = state["state_dict"]["head.bias"].sum() > 0\nif big: state["ema"]',
        'if state["state_dict"]["head.bias"].any(): new = True\nelse: new = False\nif new: state["ema"]',
        'def is_new(): return state["epoch"] > int(sys.argv[1])\nif is_new(): state["ema"]',
        'path = "last.pt"\nsize = os.stat(path).st_size\nif size > 999: state["ema"]',
        'if torch.cuda.is_available(): state["cuda_rng"]',
        'def use(new):\n    if new: state["ema"]\nuse(state["epoch"] > int(sys.argv[1]))',
        'for step in range(len(sys.argv)):\n    if step > 0: state["ema"]\n    state["ema"] = step',
        'with contextlib.suppress(KeyError): state["ema"]',
        'import pytest\nwith pytest.raises(KeyError): state["ema"]',
        'def ema():\n    if "ema" not in state:\n        return None\n    return state["ema"]\nema()',
        'for key in ("ema", "state_dict"):\n    if key not in state: continue\n    state[key]',
        'state["ema"]  # weightlint: ignore[missing-file, unknown-key]',
    ],
)
def test_a_guarded_key_is_no_finding(project, use):
    project.check(f'state = torch.load("last.pt")\n{use}')


def test_a_caught_failure_goes_on_in_its_handler(project):
    project.check("""
        checkpoint = torch.load("last.pt")
        try:
            state = checkpoint["model"]
        except KeyError:
            state = checkpoint["state_dict"]
        try:
            state["head.wieght"]
            #     ^^^^^^^^^^^^^ unknown-key
        except OSError:
            pass
    """)


def test_a_function_that_nothing_calls_is_checked_but_not_on_its_defaults(project):
    project.check("""
        def fixed():
            return torch.load("last.pt")["epoh"]
            #                            ^^^^^^ unknown-key

        def adjustable(path="net.pt"):
            return torch.load(path)["epoch"]
    """)


def test_a_gpu_is_hard_coded_only_where_nothing_asks_for_one(project):
    project.check("""
        if torch.cuda.is_available():
            torch.load("net.pt", map_location="cuda")
        load_file("net.safetensors", device=f"cuda:{os.getpid()}")
        #                                   ^^^^^^^^^^^^^^^^^^^^^ hard-coded-device warning
        assert torch.cuda.is_available()
        torch.load("net.pt", "cuda")
    """)


def test_a_helper_guards_its_caller_only_if_it_raises_without_a_gpu(project):
    project.check("""
        def seed():
            if not torch.cuda.is_available():
                return
            torch.cuda.manual_seed(0)

        def require():
            if not torch.cuda.is_available():
                raise SystemExit

        seed()
        torch.load("net.pt", "cuda")
        #                    ^^^^^^ hard-coded-device warning
        require()
        torch.load("net.pt", "cuda")
    """)


def test_safe_globals_hold_within_their_block(project):
    project.save("args.pt", {"args": argparse.Namespace()})
    project.check("""
        with torch.serialization.safe_globals([argparse.Namespace]):
            torch.load("args.pt")
        a = torch.load("args.pt")
        #   ^^^^^^^^^^^^^^^^^^^^^ weights-only-fails: `argparse.Namespace`
        torch.serialization.add_safe_globals([argparse.Namespace])
        torch.load("args.pt")
    """)


def test_a_load_that_asks_for_torch_s_version_may_not_run(project):
    project.save("args.pt", {"args": argparse.Namespace()})
    project.check('if torch.__version__ < "2.6": torch.load("args.pt")')


def test_an_import_may_allow_the_globals(project):
    project.save("args.pt", {"args": argparse.Namespace()})
    project.write("prepare.py", "import argparse, torch\ntorch.serialization.add_safe_globals([argparse.Namespace])")
    project.check('import prepare\ntorch.load("args.pt")')


def test_the_editor_is_told_the_keys_as_the_code_has_made_them(project):
    found = project.analyze("""
        state = {key[7:]: value for key, value in torch.load("ddp.pt").items()}
        state[""]
        Net().load_state_dict(state)
    """)
    assert list(found.key_choices[0].branch.children) == list(project.state)
    assert [(count.loaded, count.total) for count in found.counts] == [(len(project.state),) * 2]


def test_an_unresolved_load_remembers_what_is_asked_of_it(project):
    (load,) = project.analyze('Net().load_state_dict(torch.load(sys.argv[1])["run"]["model"])').loads
    assert (load.path, load.keys, list(load.model_shapes)) == (None, ["run", "run.model"], list(project.state))


def test_a_switch_that_has_nothing_to_do_with_the_file_hides_no_misfit(project):
    project.check("""
        state = torch.load("ddp.pt")
        if os.environ.get("PARALLEL"):
            nn.DataParallel(Net()).load_state_dict(state)
        else:
            Net().load_state_dict(state)
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^ key-mismatch
        if len(sys.argv) > 3:
            sys.exit()
        r = Net().load_state_dict(state)
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^ key-mismatch
    """)


def test_a_switch_hides_an_absent_key_only_where_the_path_is_a_guess(project):
    project.check("""
        parser = argparse.ArgumentParser()
        parser.add_argument("--weights", default="last.pt")
        parser.add_argument("--ema", action="store_true")
        args = parser.parse_args()
        fixed, chosen = torch.load("last.pt"), torch.load(args.weights)
        if args.ema:
            chosen["ema"], fixed["ema"]
            #                    ^^^^^ unknown-key

        def describe(fully):
            state = torch.load("last.pt")
            if fully:
                print(state["loss"])
                #           ^^^^^^ unknown-key
    """)


def test_an_uncalled_function_is_checked_though_its_path_is_written_elsewhere(project):
    project.write("places.py", 'latest = "last.pt"')
    project.check("""
        from places import latest

        def score():
            return torch.load(latest)["loss"]
            #                         ^^^^^^ unknown-key
    """)


def test_an_uncalled_function_may_load_what_another_saves(project):
    project.check("""
        def evaluate():
            return torch.load("out/trained.pt")

        def train():
            torch.save({}, "out/trained.pt")
    """)


def test_a_pinned_old_torch_has_its_own_defaults(project):
    project.save("args.pt", {"args": argparse.Namespace()})
    project.write("requirements.txt", "torchvision==0.30\ntorch>=2.0,<2.6\n")
    project.check("""
        torch.load("args.pt")
        s = torch.load("net.safetensors")
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ wrong-loader: `safetensors.torch.load_file`
    """)


def test_one_file_that_is_loaded_in_two_ways_stays_known(project):
    project.check("""
        state = torch.load("last.pt") if torch.cuda.is_available() else torch.load("last.pt", "cpu")
        other = torch.load("net.pt") if torch.cuda.is_available() else torch.load("last.pt")
        other["step"], state["step"]
        #                    ^^^^^^ unknown-key
    """)


def test_a_handler_that_logs_and_raises_again_excuses_nothing(project):
    project.check("""
        try:
            torch.load("last.pt")["step"]
            #                     ^^^^^^ unknown-key
        except Exception as error:
            print(error)
            raise
    """)


def test_a_default_that_picked_a_value_is_not_held_against_the_other_setting(project):
    project.check("""
        parser = argparse.ArgumentParser()
        parser.add_argument("--small", action="store_true")
        parser.add_argument("--test", action="store_true")
        args = parser.parse_args()
        model, state = Net(3 if args.small else 5), torch.load("net.pt")
        is_large = not args.small
        if not is_large:
            model.load_state_dict(torch.load("net.pt"))
        if args.test:
            model.load_state_dict(state)
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^ shape-mismatch warning
    """)


def test_keys_that_are_changed_by_a_guess_stay_known(project):
    project.check("""
        state, prefix = torch.load("ddp.pt"), os.getenv("PREFIX", "_orig_mod.")
        for key in list(state):
            if key.startswith(prefix):
                state[key[len(prefix) :]] = state.pop(key)
        r = Net().load_state_dict(state)
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^ key-mismatch warning
    """)


def test_an_enum_s_members_have_values_and_compare_as_python_s_do(project):
    project.check("""
        import enum

        class Run(enum.Enum):
            LAST = "last"
            OTHER = "other"

        class Text(str, enum.Enum):
            LAST = "last"

        state = torch.load(f"{Run.LAST.value}.pt")
        if Run.LAST == "last" or Text.LAST != "last" or Run("other") is Run.LAST or not isinstance(Run.LAST, Run):
            state["never"]
        else:
            state["step"]
            #     ^^^^^^ unknown-key
    """)


@pytest.mark.parametrize(
    ("importing", "is_refused"),
    [
        ("import torch.distributed", True),
        ("from torch.distributed import tensor", False),
        ("from torch.distributed.fsdp import fully_shard", False),
        ("import outer", False),
    ],
)
def test_importing_dtensor_allows_its_classes(project, importing, is_refused):
    from torch.distributed.tensor._dtensor_spec import TensorMeta

    project.save("sharded.pt", project.state | {"meta": TensorMeta((2,), (1,), None)})
    project.write("outer.py", "import inner")
    project.write("inner.py", "import torch.distributed.tensor.parallel as parallel")
    problems = project.analyze(f'{importing}\ntorch.load("sharded.pt")').problems
    assert ["import `torch.distributed.tensor`" in problem.message for problem in problems] == [True] * is_refused


@pytest.mark.parametrize("device", ["mps", "xpu:0"])
def test_any_accelerator_is_a_hard_coded_device(project, monkeypatch, device):
    monkeypatch.setattr("torch.serialization.location_tag", lambda storage: device)
    project.save("saved.pt", project.state)
    problems = project.analyze(f'torch.load("saved.pt")\ntorch.load("net.pt", "{device}")').problems
    assert [(one.code, one.severity) for one in problems] == [("hard-coded-device", how) for how in ("info", "warning")]
