"""Open the translation page: `python app.py --help`."""

from mt.cli import main

if __name__ == "__main__":
    raise SystemExit(main(command="demo"))
