"""Knowing a model, and what `load_state_dict` makes of a file."""

import runpy

import pytest
import torch
from torch import nn


@pytest.mark.parametrize(
    "model",
    [
        "nn.Conv2d(4, 8, (3, 5), groups=2, bias=False)",
        "nn.ConvTranspose1d(4, 8, 3, 1, 0, 0, 2)",
        "nn.Sequential(nn.BatchNorm2d(4, affine=False), nn.InstanceNorm1d(2), nn.GroupNorm(2, 4), nn.PReLU())",
        "nn.ModuleList(nn.LayerNorm((2, size), bias=False) for size in range(1, 3))",
        'nn.ModuleDict({"a": nn.Embedding(5, 2), "b": nn.Bilinear(2, 3, 4), "c": nn.RMSNorm(3)})',
        "nn.LSTM(3, 5, num_layers=2, bidirectional=True)",
        "nn.Sequential(nn.GRU(3, 5, bias=False), nn.RNN(2, 3, 2, 'relu', False), nn.LSTMCell(2, 3))",
        "nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2, nn.LayerNorm(8))",
        "nn.TransformerDecoderLayer(8, 2, 16, bias=False)",
        "nn.ParameterList([nn.Parameter(torch.zeros(2, 3))])",
        "nn.DataParallel(nn.Sequential(nn.Flatten(), nn.MaxPool2d(2), nn.GELU(), nn.Linear(2, 3)))",
    ],
)
def test_a_layer_has_the_tensors_that_torch_gives_it(project, model):
    state = eval(model, {"nn": nn, "torch": torch}).state_dict()
    project.save("right.pt", state)
    project.save("wrong.pt", {key: value[..., None, None] for key, value in state.items()})
    found = project.analyze(f"for name in 'right.pt', 'wrong.pt': {model}.load_state_dict(torch.load(name))")
    assert [(count.loaded, count.total) for count in found.counts] == [(len(state), len(state)), (0, len(state))]
    assert [problem.message.split()[0] for problem in found.problems] == [str(len(state))]


def test_each_misfit_has_its_code(project):
    project.check("""
        a = Net().load_state_dict(torch.load("last.pt"), strict=False)
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ wrapped-state-dict: under `state_dict`
        b = Net().load_state_dict(torch.load("ddp.pt"))
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ key-mismatch: Strip the prefix
        c = torch.compile(Net()).load_state_dict(torch.load("net.pt"))
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ key-mismatch: model's prefix `_orig_mod.`
        d = load_model(Net(5), "net.safetensors", strict=False)
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ shape-mismatch: `head.weight` is [3, 8], not [5, 8]
    """)


def test_a_lenient_load_with_twins_is_only_info_where_its_result_is_examined(project):
    project.save("old.pt", {key.replace("head", "fc"): value for key, value in project.state.items()})
    project.check("""
        def main():
            Net().load_state_dict(torch.load("old.pt"), False)
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ key-mismatch warning: `fc` is `head`
            print(Net().load_state_dict(torch.load("old.pt"), False))
            #     ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ key-mismatch warning
            shown = Net().load_state_dict(torch.load("old.pt"), False)
            #       ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ key-mismatch warning
            print(f"Loaded: {shown}")
            tested = Net().load_state_dict(torch.load("old.pt"), False)
            #        ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ key-mismatch info
            assert set(tested.missing_keys) == {"head.weight", "head.bias"}
        main()
    """)


@pytest.mark.parametrize(
    "loading",
    [
        'model.load_state_dict({k: v for k, v in state.items() if "head" not in k}, strict=False)',
        "own = model.state_dict()\n"
        "own.update({k: v for k, v in state.items() if v.shape == own[k].shape})\nmodel.load_state_dict(own)",
        'for key in ["head.weight", "head.bias"]: state.pop(key)\nmodel.load_state_dict(state, strict=False)',
        "model.head = nn.Linear(model.head.in_features, 3)\nmodel.load_state_dict(state)",
        'model._modules["head"] = nn.Linear(8, 3)\nmodel.load_state_dict(state)',
        "for name, _ in model.named_children(): setattr(model, name, getattr(Net(), name))\n"
        "model.load_state_dict(state)",
        "import surgery\nsurgery.shrink(model)\nmodel.load_state_dict(state)",
        "if sys.argv[1:]: model.head = nn.Linear(8, int(sys.argv[1]))\nelse: model.head = nn.Linear(8, 3)\n"
        "model.load_state_dict(state)",
        'Net(**torch.load("last.pt")["settings"]).load_state_dict(state)',
        'Net(len(state["head.bias"])).load_state_dict(state)',
        "class Lenient(Net):\n    def load_state_dict(self, state): pass\nLenient(5).load_state_dict(state)",
        'torch.optim.SGD(model.parameters()).load_state_dict(torch.load("last.pt"))',
        "class Late(Net):\n    def forward(self, x): self.head = nn.Linear(8, 3)\n"
        "late = Late(5)\nlate(1)\nlate.load_state_dict(state)",
        "class C: classes = 5\nsetattr(C, 'classes', 3)\nNet(C.classes).load_state_dict(state)",
        "c = argparse.Namespace(classes=5)\nc.__dict__.update(classes=3)\nNet(c.classes).load_state_dict(state)",
        "torch.compile(model).head = nn.Linear(8, 3)\nmodel.load_state_dict(state)",
        'model.head = nn.Linear(8, 3)\nmodel.head.bias = nn.Parameter(torch.zeros(3)).to("cpu")\n'
        "model.load_state_dict(state)",
        "@dataclass\nclass C:\n    a: 'ClassVar' = 1\n    b: int = 5\nNet(C(3).b).load_state_dict(state)",
        "try: model.load_state_dict(state)\nexcept RuntimeError: pass",
    ],
)
def test_a_load_that_is_made_to_fit_is_no_finding(project, loading):
    project.check(f'model, state = Net(5), torch.load("net.pt")\n{loading}')


def test_a_model_stays_known_through_its_usual_handling(project):
    project.check("""
        def initialize(module):
            if isinstance(module, nn.Linear):
                module.weight.data.normal_()

        model = copy.deepcopy(Net(5)).to("cpu").apply(initialize)
        optimizer = torch.optim.SGD(model.parameters())
        for module in model.modules():
            module.training = False
        print(model, model(torch.zeros(2, 4)))
        r = model.load_state_dict(torch.load("net.pt"))
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ shape-mismatch
    """)


def test_the_file_alone_tells_a_wrapper_from_a_foreign_model(project):
    project.check("""
        from torchvision.models import resnet18
        resnet18().load_state_dict(torch.load("net.pt"))
        nn.DataParallel(resnet18()).load_state_dict(torch.load("ddp.pt"))
        r = resnet18().load_state_dict(torch.load("ddp.pt"))
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ key-mismatch: `module.`
    """)


def test_peft_matches_the_modules_of_a_local_class(project):
    project.check("""
        from peft import LoraConfig, get_peft_model
        model = get_peft_model(Net(), LoraConfig(target_modules=["body.0", "haed"]))
        #                                                                  ^^^^^^ unknown-target-module warning: `head`
        other = get_peft_model(Net(), LoraConfig(target_modules="ead"))
        #       ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ unknown-target-module: regular expression
    """)


def test_an_adapted_model_has_the_keys_that_peft_gives_it(project):
    from peft import LoraConfig, get_peft_model

    real = get_peft_model(nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 2)), LoraConfig(r=2, target_modules=["0"]))
    project.save("whole.pt", real.state_dict())
    found = project.analyze("""
        from peft import LoraConfig, get_peft_model
        model = get_peft_model(nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 2)), LoraConfig(r=2, target_modules=["0"]))
        model.load_state_dict(torch.load("whole.pt"))
    """)
    assert not found.problems and found.counts[0].loaded == len(real.state_dict())


def test_from_pretrained_is_checked_against_the_config_as_the_code_changes_it(project):
    from transformers import GPT2Config, GPT2ForSequenceClassification

    config = GPT2Config(vocab_size=32, n_embd=8, n_layer=1, n_head=2, n_positions=16, bos_token_id=0, eos_token_id=0)
    GPT2ForSequenceClassification(config).save_pretrained(project.root / "models/tagger")
    project.check("""
        from transformers import AutoModelForSequenceClassification as Auto
        Auto.from_pretrained("models/tagger")
        Auto.from_pretrained("someone/not-downloaded")
        Auto.from_pretrained("models/tagger", num_labels=5, ignore_mismatched_sizes=True)
        a = Auto.from_pretrained("models/tagger", num_labels=5)
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ shape-mismatch: `score.weight`
        Auto.from_pretrained("models/taggre")
        #                    ^^^^^^^^^^^^^^^ missing-file warning: `models/tagger`
    """)


def test_a_pickled_model_is_no_state_dict(project):
    project.save("whole.pt", nn.Linear(2, 3))
    project.check("""
        saved = torch.load("whole.pt", weights_only=False)
        nn.Linear(2, 3).load_state_dict(saved.state_dict())
        r = nn.Linear(2, 3).load_state_dict(saved)
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ wrapped-state-dict: `state_dict()`
    """)


def test_a_tokenizer_without_a_vocabulary_is_a_fault_only_where_one_is_loaded(project):
    project.save("model/model.safetensors", project.state)
    project.write("model/tokenizer_config.json", "{}")
    project.check("""
        from transformers import AutoModel, AutoTokenizer
        AutoModel.from_pretrained("model")
        AutoTokenizer.from_pretrained("model")
        #                             ^^^^^^^ no-tokenizer
    """)


def test_a_trainer_adapts_the_model_that_it_is_given(project):
    project.check("""
        import peft, trl
        net = Net()
        net.load_state_dict(torch.load("net.pt"))
        trl.SFTTrainer(net, peft_config=peft.LoraConfig(target_modules=["body.0", "haed"]))
        #                                                                         ^^^^^^ unknown-target-module warning
    """)


@pytest.fixture
def bert(project):
    """Saves a small BERT with its pretraining heads, under other keys if wanted."""
    from transformers import BertConfig, BertForPreTraining

    config = BertConfig(vocab_size=32, hidden_size=8, num_hidden_layers=2, num_attention_heads=2, intermediate_size=16)
    state = BertForPreTraining(config).state_dict()

    def save(folder, old="", new=""):
        config.save_pretrained(project.root / folder)
        renamed = {key.replace(old, new): value.clone() for key, value in state.items()}
        project.save(f"{folder}/model.safetensors", renamed)

    return save


@pytest.mark.parametrize(("old", "new"), [("1.intermediate", "1.ffn"), ("layer.1", "layer.2"), ("word_", "token_")])
def test_a_block_that_was_renamed_in_a_folder_is_left_random(project, bert, old, new):
    bert("model", old, new)
    project.check(f"""
        from transformers import AutoModel
        m = AutoModel.from_pretrained("model")
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ key-mismatch error: {new}
    """)


def test_a_sound_folder_is_no_finding(project, bert):
    bert("model")
    project.check('from transformers import AutoModel\nAutoModel.from_pretrained("model")')


def test_a_new_head_with_the_shapes_of_a_dropped_one_is_no_finding(project, bert):
    bert("model")
    project.check(
        'import transformers\ntransformers.BertForSequenceClassification.from_pretrained("model", num_labels=2)'
    )


def test_a_base_is_judged_with_the_head_that_the_code_gives_it(project):
    from peft import LoraConfig, get_peft_model
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(vocab_size=32, hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=2)
    model = LlamaForCausalLM(config)
    model.save_pretrained(project.root / "base")
    get_peft_model(model, LoraConfig(target_modules=["q_proj"])).save_pretrained(project.root / "lora")
    project.check("""
        from peft import PeftModel
        from transformers import AutoModel, AutoModelForCausalLM
        PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained("base"), "lora")
        m = PeftModel.from_pretrained(AutoModel.from_pretrained("base"), "lora")
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ key-mismatch
    """)


def test_a_class_of_another_family_is_left_random(project, bert):
    bert("model")
    project.check("""
        from transformers import DistilBertModel
        m = DistilBertModel.from_pretrained("model")
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ key-mismatch: holds a `bert` model
    """)


def test_a_foreign_model_s_new_head_is_known_until_its_library_changes_it(project):
    project.check("""
        import timm
        model = timm.create_model("any")
        model.head = nn.Linear(model.head.in_features, 5)
        r = model.load_state_dict(torch.load("net.pt"))
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ shape-mismatch: `head.weight` is [3, 8], not [5, 8]
        model.reset_classifier(3)
        model.load_state_dict(torch.load("net.pt"))
    """)


@pytest.mark.parametrize(
    "wrapping",
    [
        "if torch.cuda.device_count() > 1: model = nn.DataParallel(model)",
        "import accelerate; model, _ = accelerate.Accelerator().prepare(model, None)",
    ],
)
def test_a_model_that_may_be_wrapped_takes_either_prefix_but_no_other_shape(project, wrapping):
    project.save("small.pt", project.state | {"head.bias": torch.zeros(2)})
    project.check(f"""
        model = Net()
        {wrapping}
        model.load_state_dict(torch.load("ddp.pt"))
        model.load_state_dict(torch.load("net.pt"))
        model = model.module if hasattr(model, "module") else model
        r = model.load_state_dict(torch.load("small.pt"))
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ shape-mismatch
    """)


def test_a_wrapper_that_may_be_wrapped_again_keeps_its_own_prefix(project):
    project.check("""
        from accelerate import Accelerator
        Accelerator().prepare(nn.DataParallel(Net())).load_state_dict(torch.load("ddp.pt"))
    """)


def test_an_averaged_model_has_the_keys_that_torch_gives_it(project):
    state = torch.optim.swa_utils.AveragedModel(nn.Linear(2, 3)).state_dict()
    project.save("ema.pt", state)
    found = project.analyze(
        'torch.optim.swa_utils.AveragedModel(nn.Linear(2, 3)).load_state_dict(torch.load("ema.pt"))'
    )
    assert [(count.loaded, count.total) for count in found.counts] == [(len(state), len(state))]


def test_lightning_builds_the_class_from_the_saved_hyperparameters(project):
    state = {f"net.{key}": value for key, value in project.state.items()}
    project.save("lit.ckpt", {"state_dict": state, "hyper_parameters": {"classes": 3}})
    project.check("""
        import lightning

        class Lit(lightning.LightningModule):
            def __init__(self, classes=9):
                super().__init__()
                self.save_hyperparameters()
                self.net = Net(self.hparams.classes)

        class Migrating(Lit):
            def on_load_checkpoint(self, checkpoint): ...

        Lit.load_from_checkpoint("lit.ckpt")
        Migrating.load_from_checkpoint("lit.ckpt", classes=5)
        a = Lit.load_from_checkpoint("lit.ckpt", classes=5)
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ shape-mismatch: `net.head.weight`
        b = Lit.load_from_checkpoint("net.pt")
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ wrong-loader: no `state_dict`
    """)


def test_hydra_makes_its_target(project):
    project.write("model.yaml", "_target_: torch.nn.DataParallel\nmodule:\n  _target_: net.Net\n  classes: 5")
    project.check("""
        from hydra.utils import instantiate
        config = OmegaConf.load("model.yaml")
        instantiate(config.module, classes=3).load_state_dict(torch.load("net.pt"))
        r = instantiate(config).load_state_dict(torch.load("ddp.pt"))
        #   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ shape-mismatch
    """)


def test_a_size_is_not_changed_where_another_tensor_needs_it(project):
    project.save("cut.pt", project.state | {"head.bias": torch.zeros(2)})
    (problem,) = project.analyze('Net(3).load_state_dict(torch.load("cut.pt"))').problems
    assert [fix.title for fix in problem.fixes] == ["Drop those keys before loading"]


def test_dropping_keys_leaves_the_caller_s_dict_alone(project):
    (problem,) = project.analyze('state = torch.load("net.pt")\nNet(5).load_state_dict(state)').problems
    assert "= dict(state)" in problem.fixes[-1].edits[0].text


def test_a_base_is_resized_for_an_adapter_with_added_tokens(project, monkeypatch):
    from peft import LoraConfig, get_peft_model
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(vocab_size=32, hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=2)
    model = LlamaForCausalLM(config)
    model.save_pretrained(project.root / "base")
    model.resize_token_embeddings(34)
    adapted = get_peft_model(model, LoraConfig(target_modules=["q_proj"]))
    adapted.save_pretrained(project.root / "lora", save_embedding_layers=True)
    before = 'import peft, transformers\nbase = transformers.AutoModelForCausalLM.from_pretrained("base")\n'
    loading = 'peft.PeftModel.from_pretrained(base, "lora")'
    (problem,) = project.analyze(before + loading).problems
    fixed = before + problem.fixes[0].edits[0].text + loading
    project.check(fixed)
    monkeypatch.chdir(project.root)
    exec(fixed, {})


@pytest.mark.parametrize(
    "change",
    [
        "model.head = None",
        "model.body[0] = None",
        "del model.head",
        "model.head = None; del model.head",
        "del model.head; model.head = None",
        "del model.head; model.add_module('head', None)",
        "model.head.bias = None",
    ],
)
def test_a_child_that_is_none_takes_keys_as_in_torch(project, change):
    model = runpy.run_path(project.root / "net.py")["Net"]()
    exec(change, {"model": model})
    unexpected = model.load_state_dict(project.state, strict=False).unexpected_keys
    found = project.analyze(f'model = Net()\n{change}\nmodel.load_state_dict(torch.load("net.pt"))')
    assert [problem.code for problem in found.problems] == ["key-mismatch"] * bool(unexpected)
