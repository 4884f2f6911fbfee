"""A fine-tune as it is written for a cluster: it wants GPUs, DeepSpeed, a tracker and the Hub."""

import sys

import torch


def with_transformers():
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM, BitsAndBytesConfig, Trainer, TrainingArguments

    model = AutoModelForCausalLM.from_pretrained(
        "base",
        device_map={"": 0},
        attn_implementation="flash_attention_2",
        quantization_config=BitsAndBytesConfig(load_in_4bit=True),
    )
    model.save_pretrained("base")
    settings = TrainingArguments(
        "out", bf16=True, tf32=True, deepspeed="zero3.json", report_to="wandb", push_to_hub=True, max_steps=5
    )
    rows = [{"input_ids": torch.arange(4), "labels": torch.arange(4)}] * 8
    trainer = Trainer(get_peft_model(model, LoraConfig(target_modules=["q_proj"])), settings, train_dataset=rows)
    trainer.save_model()
    trainer.train()


def with_lightning():
    import lightning
    from huggingface_hub import create_repo, upload_folder

    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = torch.nn.Linear(4096, 4096)

        def test_step(self, batch):
            self.net(batch.cuda())

    upload_folder(repo_id=create_repo("someone/model").repo_id, folder_path=".")
    trainer = lightning.Trainer(accelerator="gpu", devices=8, num_nodes=2, strategy="fsdp", precision="16-mixed")
    trainer.test(Task(), torch.utils.data.DataLoader(torch.ones(2, 4096), num_workers=2), ckpt_path="last.ckpt")


globals()[sys.argv[1]]()
