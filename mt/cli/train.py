"""Train a translator."""

import argparse
from pathlib import Path

from mt.cli.arguments import add_device, add_direction, add_reading, command_line, number
from mt.model.config import SIZES
from mt.training.presets import RECIPES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Defaults that are not stated follow from the corpus and the device, and are saved in run.json."
    count = number(int, 1)
    add_direction(parser)
    parser.add_argument("--output", type=Path, metavar="DIR", help="the run's folder (default: a new one under runs/)")
    parser.add_argument("--resume", action="store_true", help="continue --output, or the newest unfinished run")
    add_device(parser)

    data = parser.add_argument_group("data")
    data.add_argument(
        "--data",
        nargs="+",
        action="extend",
        metavar="D",
        help="multi30k, tatoeba, translation2019zh, opus:NAME:VERSION, a file, a folder, or the stem of two files",
    )
    add = data.add_argument
    weight = number(float, 0, 100)
    add("--weights", nargs="+", type=weight, metavar="W", help="uses of each source in an epoch")
    add("--reverse-weights", nargs="+", type=weight, metavar="W", help="the same for the second of --both-directions")
    add("--valid", metavar="D", help="validation data (default: the corpus's own, or held out)")
    add("--exclude", nargs="+", action="extend", metavar="D", help="never train on a sentence of this data")
    add("--limit", type=count, metavar="N", help="a trial on N pairs, with N/3 each to validate and test")
    add("--no-clean", dest="clean", action="store_const", const=False, help="keep duplicate and faulty pairs")
    add("--vocab-size", type=number(int, 270, 2**16), metavar="N", help="subword pieces for both languages")
    add("--max-length", type=number(int, 2, 1024), metavar="N", help="most tokens in a sentence (default: 256)")
    add_reading(data)
    add("--prepare-only", action="store_true", help="make the token store, print its folder, and stop")

    add = parser.add_argument_group("length of the run: whichever limit comes first").add_argument
    add("--max-minutes", type=number(float, 0.001), metavar="N", help="a time budget that the schedule plans for")
    add("--epochs", type=count, metavar="N")
    add("--max-steps", type=count, metavar="N", help="makes the run a trial, which is never the default model")
    add("--patience", type=count, metavar="N", help="stop after N validations without a gain (default: 6)")
    add("--validate-every", type=count, metavar="STEPS", help="(default: twenty times in the run)")
    add("--save-every", type=count, metavar="STEPS", help="(default: every two minutes, and at each validation)")

    add = parser.add_argument_group("model and recipe").add_argument
    add("--recipe", choices=list(RECIPES), help="a tutorial's settings, to compare with (default: default)")
    add("--init", metavar="M", help="fine-tune this model: a folder, bundled, or a Hugging Face name")
    add("--both-directions", action="store_const", const=True, help="one model for the direction and its reverse")
    add("--size", choices=list(SIZES))
    layers = number(int, 1, 64)
    add("--layers", nargs=2, type=layers, metavar=("ENCODER", "DECODER"), help="(default: as --size has)")
    add("--width", type=number(int, 2, 8192), metavar="N", help="of the embeddings and states (default: as --size has)")
    add("--heads", type=number(int, 1, 128), metavar="N", help="of attention (default: as --size has)")
    add("--feed-forward", type=number(int, 1, 32768), metavar="N", help="its inner width (default: 4 times --width)")
    add("--positions", choices=["sinusoidal", "learned", "none"], help="the positional encoding (default: sinusoidal)")
    add("--embeddings", metavar="HF_NAME", help="start the embeddings from this pretrained encoder, or its folder")
    add("--norm", choices=["pre", "post"], help="where layer normalisation goes (default: pre)")
    add("--separate-embeddings", dest="tied_embeddings", action="store_const", const=False, help="(default: tied)")
    add("--dropout", type=number(float, 0, 0.9), metavar="P")
    add("--label-smoothing", type=number(float, 0, 0.9), metavar="P", help="(default: 0.1)")
    add(
        "--consistency",
        type=number(float, 0, 100),
        metavar="W",
        help="weight of the loss between two dropouts; 0 is off",
    )
    add("--source-noise", type=number(float, 0, 1), metavar="P", help="share of sources that lose case or punctuation")
    add("--output-samples", type=number(int, 0), metavar="N", help="sampled softmax over N more pieces; 0 is off")
    add("--exact", action="store_const", const=True, help="plain torch in float32, with no kernels")
    add("--precision", choices=["int8", "bfloat16", "float16", "float32"], help="(default: the device's fastest)")
    add("--optimiser", choices=["muon", "adamw"], help="(default: muon)")
    add("--learning-rate", type=number(float, 1e-9), metavar="RATE", help="at its peak")
    add(
        "--warm-up",
        type=number(float, 0, 0.99),
        metavar="SHARE",
        help="of the run, while the rate rises (default: 0.1)",
    )
    add("--batch-tokens", type=number(int, 16, 10**7), metavar="N", help="in each update, over all devices")
    add("--seed", type=number(int, 0, 2**32 - 1), metavar="N", help="(default: 1)")


def run(options: argparse.Namespace) -> int:
    from mt.console import say
    from mt.training import Stopped, prepare_only, train

    given = {name: value for name, value in vars(options).items() if value is not None}
    direction = given.pop("direction")
    if given.pop("prepare_only"):
        print(prepare_only(direction, **given))
        return 0
    try:
        folder = train(direction, **given)
    except Stopped as stop:
        if stop.folder:
            resume = command_line("train", "--direction", direction, "--output", stop.folder, "--resume")
            say(f"To continue: {resume}")
        return stop.code
    if folder:
        test = [] if (folder / "test.jsonl").exists() else ["--data", "YOUR_TEST_SET"]
        say(f"To score it: {command_line('evaluate', '--direction', direction, '--model', folder, *test)}")
        say(f"To try it:   {command_line('demo', '--model', folder)}")
    return 0
