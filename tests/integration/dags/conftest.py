import uuid

import pytest

from control_plane import control_plane


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("kubernetes")) as plane:
        plane.core.create_namespace({"metadata": {"name": "airflow"}})
        plane.airflow_config = plane.kubeconfig_of("airflow-worker", "airflow")
        yield plane


@pytest.fixture
def namespace(plane):
    name = f"ml-{uuid.uuid4().hex[:8]}"
    plane.core.create_namespace({"metadata": {"name": name}})
    return name
