"""An ONNX file behind a peer's server, on loopback: serving_peers.py kserve|mlserver MODEL NAME PORT.

Both run the model inline on one thread, with access logs off. MLServer's worker pool is off too: on one core
it would only add a hop.
"""

import logging
import sys

import numpy as np
import onnxruntime as ort

PEER, MODEL, NAME, PORT = sys.argv[1:]
OPTIONS = ort.SessionOptions()
OPTIONS.intra_op_num_threads = 1
SESSION = ort.InferenceSession(MODEL, OPTIONS)


def score(tensors: list) -> list[float]:
    feeds = {t.name: np.array(list(t.data), object if t.datatype == "BYTES" else np.float32) for t in tensors}
    return SESSION.run(None, feeds)[0].tolist()


def run_kserve() -> None:
    sys.argv = sys.argv[:1]  # KServe parses the command line when it is imported
    import uvicorn

    import kserve

    class Model(kserve.Model):
        async def predict(self, payload: kserve.InferRequest, headers: object = None) -> kserve.InferResponse:
            scores = score(payload.inputs)
            return kserve.InferResponse("0", NAME, [kserve.InferOutput("score", [len(scores)], "FP32", scores)])

    config = uvicorn.Config.__init__  # KServe has no setting for its host
    uvicorn.Config.__init__ = lambda self, *a, **k: config(self, *a, **k | {"host": "127.0.0.1", "access_log": False})
    model = Model(NAME)
    model.ready = True
    logging.disable(logging.INFO)
    kserve.ModelServer(http_port=int(PORT), enable_grpc=False, enable_latency_logging=False).start([model])


def run_mlserver() -> None:
    import mlserver
    import uvloop
    from mlserver import types

    class Model(mlserver.MLModel):
        async def predict(self, payload: types.InferenceRequest) -> types.InferenceResponse:
            scores = score(payload.inputs)
            output = types.ResponseOutput(name="score", shape=[len(scores)], datatype="FP32", data=scores)
            return types.InferenceResponse(model_name=NAME, outputs=[output])

    Model.__qualname__ = "Model"
    globals()["Model"] = Model  # MLServer imports the class by name
    ports = {"http_port": int(PORT), "grpc_port": 0, "metrics_endpoint": None}
    settings = mlserver.Settings(host="127.0.0.1", parallel_workers=0, debug=False, **ports)

    async def start() -> None:
        await mlserver.MLServer(settings).start([mlserver.ModelSettings(name=NAME, implementation=Model)])

    uvloop.run(start())


if __name__ == "__main__":
    {"kserve": run_kserve, "mlserver": run_mlserver}[PEER]()
