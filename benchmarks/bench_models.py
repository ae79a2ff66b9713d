"""Converting Paddle models, beside Paddle itself and Paddle-Lite's opt.

`--peer paddle_python=PATH` is a Python with paddlepaddle 2.6 and numpy 1. It exports the models.
"""

from collections.abc import Iterator
from pathlib import Path

from .harness import Bench, Row, Step, call, growth, remove

TITLE = "Paddle models"
# A network from Paddle's own collection, with random weights, several times side by side.
EXPORT = """
import sys, paddle
from paddle.vision import models
paddle.flatten = lambda x, axis: paddle.reshape(x, [0, -1])  # Lite 2.13 crashes on 2.6's flatten

class Copies(paddle.nn.Layer):
    def __init__(self, make, count):
        super().__init__()
        self.nets = paddle.nn.LayerList([make() for _ in range(count)])

    def forward(self, x):
        return paddle.concat([net(x) for net in self.nets])

net = Copies(getattr(models, sys.argv[1]), int(sys.argv[2]))
net.eval()
paddle.jit.save(net, "source/model", [paddle.static.InputSpec([1, 3, 224, 224], name="image")])
"""
LOAD_AND_SAVE = """
import paddle
paddle.enable_static()
executor = paddle.static.Executor(paddle.CPUPlace())
program, inputs, outputs = paddle.static.load_inference_model("source/model", executor)
inputs = [program.global_block().var(name) for name in inputs]
paddle.static.save_inference_model("build/model", inputs, outputs, executor, program=program)
"""
CONVERT = "bakein convert source build/model.nb --unoptimised"


def case_mobilenet(bench: Bench) -> Iterator[Row]:
    root = _project(bench, "mobilenet_v1", 1)
    (root / "resave.py").write_text(LOAD_AND_SAVE)
    ours = {
        "bakein convert, to nb": CONVERT,
        "bakein convert, to nb0": f"{CONVERT} --format nb0 --lite-version v2.13-rc",
        "bakein convert, to protobuf": "bakein convert source build/model --format protobuf",
        "doit, to nb": "doit",
    }
    peer = call(f"'{bench.peer('paddle_python')}' resave.py 2>resave.log", root)
    yield from _rows(bench, root, "MobileNetV1, 17 MB", ours, "Paddle's load and save", peer, 4.0)


def case_resnet(bench: Bench) -> Iterator[Row]:
    opt = bench.peer("paddle_lite_opt")
    for title, copies in (("ResNet-50, 102 MB", 1), ("4 x ResNet-50, 410 MB", 4)):
        root = _project(bench, "resnet50", copies)
        peer = f"'{opt}' --model_dir=source --valid_targets=x86 --optimize_out=%s 2>/dev/null"
        call(peer % "optimised", root)()
        ours = {
            "bakein convert, to nb": CONVERT,
            "bakein convert, nb to nb1": "bakein convert optimised.nb build/model.nb --format nb1",
            "doit, to nb": "doit",
        }
        yield from _rows(
            bench, root, title, ours, "paddle_lite_opt", call(peer % "build/m", root), 2.0
        )
        remove(root)()


def case_growth(bench: Bench) -> Iterator[Row]:
    roots = [_project(bench, "mobilenet_v1", copies) for copies in (1, 10)]
    clean = remove(*(root / "build" for root in roots))
    usual, large = bench.race(*(call("doit", root) for root in roots), before=clean)
    yield growth("10 x MobileNetV1: doit, to nb", large, usual)


def _project(bench: Bench, network: str, copies: int) -> Path:
    config = '[models.net]\nsource = "source"\nunoptimised = true\n'
    root = bench.project(config, f"{network}-{copies}")
    (root / "export.py").write_text(EXPORT)  # Paddle reads the source of what it traces
    call(f"'{bench.peer('paddle_python')}' export.py {network} {copies} 2>export.log", root)()
    return root


def _rows(
    bench: Bench, root: Path, title: str, ours: dict[str, str], name: str, peer: Step, target: float
) -> Iterator[Row]:
    def clean() -> None:
        remove(root / "build")()
        (root / "build").mkdir()

    steps = [call(command.split(), root) for command in ours.values()]
    *costs, peer_cost = bench.race(*steps, peer, before=clean)
    for how, cost in zip(ours, costs, strict=True):
        yield Row(f"{title}: {how}", cost, name, peer_cost, target)
