"""The interpreter beside Python itself: each snippet computes `name`, and the two must agree on it."""

import runpy
import sys

import pytest

SNIPPETS = [
    'first, *rest, last = "a", "b", "c", "d"; name = rest[1] + last',
    'name = (short := "ab") + short',
    'parts = ["b"]; parts.insert(0, "c"); parts.extend("ad"); parts.remove("b"); parts.sort(); name = parts.pop(1)',
    'parts = list("abc") * 2; parts.reverse(); parts[0] = "x"; name = "".join(parts) + str(parts.index("a"))',
    'name = "".join(f"{at}{one}" for at, one in enumerate(sorted({"b", "a"}, reverse=True), 1))',
    'name = next(filter(None, map(str.strip, [" ", " a"])))',
    'name = str((any(one > 1 for one in (1, 2)), all([]), bool(""), max(1, 2) << 2))',
    'name = ({"a": "1", "b": "2"} | dict(zip("b", "3")))["b"]',
    r'import re; name = re.sub(r"\d+", "n", "a12") + re.match("(a)(b)", "ab").group(2)',
    'import functools; name = functools.partial(os.path.join, "a")("b")',
    'name = "a"\ndef change():\n    global name\n    name = "b"\nchange()',
    "def outer():\n    n = 1\n    def inner():\n        nonlocal n\n        n += 1\n    inner()\n    return n\n"
    "name = str(outer())",
    'match "b":\n    case "a" | "c": name = "x"\n    case "b": name = "y"\n    case _: name = "z"',
    'name = ""\nwhile len(name) < 9:\n    name += "a"\n    if len(name) == 3: break\nelse: name = "never"',
    'try: name = {}["a"]\nexcept KeyError: name = "b"\nfinally: name += "c"',
    'def loud(function):\n    return lambda: function().upper()\n@loud\ndef word(): return "a"\nname = word()',
    'def join(*parts, end="", **rest): return "".join(parts) + end + rest["k"]\nname = join(*"ab", **{"k": "c"})',
    'class A:\n    end = "a"\n    def get(self): return self.end\n    @classmethod\n    def make(cls): return cls()\n'
    'class B(A):\n    end = "b"\n    def get(self): return super(B, self).get() + "c"\nname = B.make().get()',
    'class A:\n    def __call__(self): return self["a"]\n    def __getitem__(self, key): return key * 2\nname = A()()',
    "from dataclasses import asdict, field, replace\n@dataclass\nclass A:\n    a: str\n"
    '    b: list = field(default_factory=lambda: ["b"])\n    def __post_init__(self): self.c = "c"\n'
    'one = A("a"); name = asdict(replace(one, a="z"))["a"] + one.b[0] + one.c',
    'one = argparse.Namespace(a="a"); vars(one)["b"] = "b"; delattr(one, "a")\n'
    'name = getattr(one, "b") + str(isinstance(one.b, (int, str)))',
    'name = str([isinstance(one, dict) for one in ({}, [], torch.ones(1), Net())] + [hasattr(Net(), "neck")])',
    "name = str((Net().body[-1].weight.shape[0], Net().head.weight.size(1), torch.load('net.pt')['head.bias'].ndim))",
    'parser = argparse.ArgumentParser(); parser.add_argument("run"); parser.add_argument("-n", type=int)\n'
    'parser.add_argument("--big", action="store_true"); parser.set_defaults(end="x")\n'
    'args = parser.parse_args(["a", "-n", "2", "--big"]); name = f"{args.run * args.n}{args.big}{args.end}"',
    'config = OmegaConf.create({"a": {"b": "1"}, "c": "${a.b}"}); OmegaConf.update(config, "a.b", "2")\n'
    'name = OmegaConf.merge(config, OmegaConf.from_dotlist(["d=x"])).d + config.c',
    'name = yaml.safe_load(open("merging.yaml"))["child"]["a"]',
    'name = Path("a/b.c").parents[0].name + os.path.splitext("d.e")[1] + os.path.basename(Path("~/f").expanduser())',
]


@pytest.mark.parametrize("snippet", SNIPPETS)
def test_a_name_is_computed_as_python_computes_it(project, monkeypatch, snippet):
    project.write("merging.yaml", "base: &base {a: x, b: y}\nchild: {<<: *base, b: z}")
    found = project.analyze(f'{snippet}\nif __name__ == "__main__": torch.load(name)')
    monkeypatch.setitem(sys.modules, "net", None)  # So that the import is taken back afterwards.
    del sys.modules["net"]
    monkeypatch.chdir(project.root)
    monkeypatch.syspath_prepend(project.root)
    assert found.loads[-1].wanted == runpy.run_path("run.py")["name"]
