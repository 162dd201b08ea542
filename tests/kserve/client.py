"""Runs in KServe's own environment: client.py URL NAME < columns.json prints what its REST client gets back."""

import asyncio
import json
import sys

import numpy as np

from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig


async def main(url, name, columns):
    client = InferenceRESTClient(RESTConfig(protocol="v2"))
    health = [
        await client.is_server_live(url),
        await client.is_server_ready(url),
        await client.is_model_ready(url, name),
    ]
    scores = []
    for binary in (True, False):
        inputs = []
        for column, values in columns.items():
            text = isinstance(values[0], str)
            inputs.append(InferInput(column, [len(values)], "BYTES" if text else "FP32"))
            inputs[-1].set_data_from_numpy(np.array(values, object if text else np.float32), binary_data=binary)
        response = await client.infer(url, InferRequest(name, inputs), name)
        scores.append(response.outputs[0].as_numpy().tolist())
    print(json.dumps({"health": health, "scores": scores}))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2], json.load(sys.stdin)))
