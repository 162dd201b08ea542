"""What the server says of thresholds, and of a candidate that awaits approval."""

import httpx

import labelmill
from services import serving, wait_for
from synthetic import DAYS, LABELMILL, make_rows


def test_a_waiting_candidate_and_then_its_flags(trained):
    for path in [*trained.repository.path.glob("history*"), *trained.config.store_path.glob("days/*/*/report.json")]:
        path.unlink()
    trained.configure(gate={"promote": "manual"}, decision={"flag_rate": 0.1})
    assert trained.run(DAYS[1])["reason_code"] == "awaiting_approval"
    rows = make_rows(200, seed=7)[0].dropna().drop(columns="id")
    flags = labelmill.predict(trained.config, rows, version="2").flag.tolist()
    with serving([LABELMILL, "serve", "-c", trained.path]) as server, httpx.Client(base_url=server.url) as http:
        candidate = "/v2/models/churn/versions/2"
        assert f"awaits approval, and is served at {candidate}/infer" in http.post("/predict").json()["error"]
        paths = ["/v2/health/ready", "/v2/models/churn", "/v2/models/churn/versions/1", "/v2/models/other/versions/2"]
        assert [http.get(path).status_code for path in paths] == [503, 503, 404, 404]
        inputs = [
            tensor | {"shape": [len(rows)], "data": rows[tensor["name"]].tolist()}
            for tensor in http.get(candidate).json()["inputs"]
        ]
        _, flag, _ = http.post(f"{candidate}/infer", json={"inputs": inputs}).json()["outputs"]
        assert (flag["name"], flag["datatype"], flag["data"]) == ("flag", "BOOL", flags)
        assert 0 < sum(flags) < len(flags)
        assert f'labelmill_flagged_rows_total{{version="2"}} {sum(flags)}.0' in http.get("/metrics").text

        trained.cli("deploy", "2")
        wait_for(lambda: http.get("/v2/health/ready").is_success)
        response = http.get("/openapi.json").json()["paths"]["/predict"]["post"]["responses"]["200"]
        described = response["content"]["application/json"]["schema"]["properties"]
        assert list(described) == list(http.post("/predict", json={"rows": rows.to_dict("records")}).json())
        assert [described[name]["items"]["type"] for name in ("flag", "percentile")] == ["boolean", "number"]
