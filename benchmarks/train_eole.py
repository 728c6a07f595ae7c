"""Eole's side of training.py. It runs among the peers, in the folder with the data as pieces."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path


def eole(*arguments: str) -> str:
    done = subprocess.run([Path(sys.executable).with_name("eole"), *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout + done.stderr


def main(
    shape: dict,
    steps: int,
    batch_tokens: int,
    learning_rate: float,
    dropout: float,
    mixed: bool,
    bfloat16: bool,
    **job: object,
) -> dict:
    model = {
        "architecture": "transformer",
        "hidden_size": shape["width"],
        "heads": shape["heads"],
        "transformer_ff": shape["feed_forward"],
        "encoder": {"layers": shape["encoder_layers"]},
        "decoder": {"layers": shape["decoder_layers"]},
        "share_embeddings": True,
        "share_decoder_embeddings": True,
        "embeddings": {"word_vec_size": shape["width"], "position_encoding_type": "SinusoidalConcat"},
    }
    training = {
        "model_path": "eole",
        "train_steps": steps,
        "save_checkpoint_steps": steps,
        "valid_steps": 10**9,
        "batch_type": "tokens",
        "batch_size": batch_tokens,
        "normalization": "tokens",
        "bucket_size": 32768,
        "num_workers": 0,
        "compute_dtype": "bf16" if bfloat16 else "fp32",
        "use_amp": mixed and bfloat16,  # otherwise the weights are bfloat16 too
        "optim": "adamw",
        "adam_beta2": 0.98,
        "weight_decay": 0.1,
        "learning_rate": learning_rate,
        "decay_method": "cosine",
        "warmup_steps": steps // 5,
        "max_grad_norm": 1.0,
        "label_smoothing": 0.1,
        "dropout": [dropout],
        "attention_dropout": [0.0],
        "param_init_method": "xavier_uniform",
    }
    data = {"corpus_1": {"path_src": "train.source", "path_tgt": "train.target"}}
    vocabulary = {"src_vocab": "pieces", "share_vocab": True, "src_vocab_size": 2**16, "vocab_size_multiple": 8}
    config = {"data": data, "seed": 1, "report_every": steps // 4, "model": model, "training": training} | vocabulary
    Path("eole.yaml").write_text(json.dumps(config))
    started = time.perf_counter()
    log = eole("train", "-config", "eole.yaml")
    result = {"seconds": time.perf_counter() - started}
    speeds = [int(speed) for speed in re.findall(r"/ *(\d+) tok/s", log)[1:]]  # the first quarter warms up
    if job["translate"]:
        options = ["-beam_size", "1", "-max_length", "100", "-compute_dtype", "fp32", "-batch_size", "64"]
        eole("predict", "-model_path", "eole", "-src", "valid.source", "-output", "output", *options)
    return result | {"tokens_per_second": sum(speeds) / len(speeds)}


if __name__ == "__main__":
    print(json.dumps(main(**json.load(sys.stdin))))
