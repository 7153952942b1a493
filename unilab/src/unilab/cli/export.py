"""`unilab export`."""

from __future__ import annotations

import argparse

from unilab.cli.common import add_run_arguments, open_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("--out", metavar="FOLDER", required=True, help="a new or empty folder")
    parser.add_argument(
        "--batch", type=int, metavar="N", help="fix the batch size, which is otherwise dynamic"
    )


def run(args: argparse.Namespace) -> int:
    from unilab.deploy.export import export

    folder = export(open_run(args, "export"), args.out, args.batch)
    print(f"Wrote policy.onnx, manifest.json and model.xml to {folder}")
    return 0
