"""Kubernetes' own control plane on loopback: etcd, the API server, the controllers and the scheduler."""

import contextlib
import datetime as dt
import ipaddress
import json
import secrets

import urllib3
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from kubernetes import client, config

from services import free_port, listening, running, tool, wait_for

CONTROLLERS = "job,garbagecollector,serviceaccount,persistentvolume-binder"
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
}


class ControlPlane:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.key = folder / "key.pem"
        self.certificate = folder / "certificate.pem"
        _write_certificate(self.key, self.certificate)
        self.admin_token = secrets.token_hex()
        self.admin_config = self._kubeconfig("admin", self.admin_token)
        self.api = config.new_client_from_config(str(self.admin_config))
        self.core = client.CoreV1Api(self.api)
        self.batch = client.BatchV1Api(self.api)

    def kubeconfig_of(self, account, namespace):
        """A file that signs in as a new service account, with only the rights that a manifest gives it."""
        self.core.create_namespaced_service_account(namespace, {"metadata": {"name": account}})
        request = {"spec": {"audiences": [], "expirationSeconds": 86400}}
        token = self.core.create_namespaced_service_account_token(account, namespace, request).status.token
        return self._kubeconfig(f"{namespace}-{account}", token)

    def forbidden(self):
        """The requests of service accounts that were refused for want of a right."""
        events = map(json.loads, (self.folder / "audit.log").read_text().splitlines())
        refused = [event for event in events if event.get("responseStatus", {}).get("code") == 403]
        return {f"{event['verb']} {event['requestURI']}" for event in refused}

    def ready(self):
        with contextlib.suppress(client.ApiException, urllib3.exceptions.HTTPError):
            return listening(self.port) and self.core.read_namespace("default")
        return False

    def _kubeconfig(self, name, token):
        server = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": str(self.certificate)}
        settings = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "loopback", "cluster": server}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": "loopback", "user": name}}],
            "current-context": name,
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(yaml.safe_dump(settings))
        return path


@contextlib.contextmanager
def control_plane(folder):
    plane = ControlPlane(folder)
    storage = f"http://127.0.0.1:{free_port()}"
    peers = f"http://127.0.0.1:{free_port()}"
    (folder / "tokens.csv").write_text(f"{plane.admin_token},admin,admin,system:masters\n")
    (folder / "audit.yaml").write_text(yaml.safe_dump(AUDIT_POLICY))
    etcd = [
        tool("etcd"),
        f"--data-dir={folder / 'etcd'}",
        f"--listen-client-urls={storage}",
        f"--advertise-client-urls={storage}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
    ]
    api_server = [
        tool("kube-apiserver"),
        f"--etcd-servers={storage}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",  # it would refuse a loopback address
        f"--secure-port={plane.port}",
        f"--tls-cert-file={plane.certificate}",
        f"--tls-private-key-file={plane.key}",
        f"--token-auth-file={folder / 'tokens.csv'}",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://127.0.0.1",
        f"--service-account-key-file={plane.key}",
        f"--service-account-signing-key-file={plane.key}",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--kubelet-preferred-address-types=InternalIP",
        "--disable-admission-plugins=TaintNodesByCondition",  # no controller here would lift the taint
        f"--audit-policy-file={folder / 'audit.yaml'}",
        f"--audit-log-path={folder / 'audit.log'}",
    ]
    as_admin = [f"--kubeconfig={plane.admin_config}", "--leader-elect=false", "--secure-port=0"]
    with running(etcd), running(api_server) as server:
        wait_for(lambda: plane.ready() or server.poll() is not None, 180, every=0.5)
        assert server.poll() is None, server.output()
        controllers = [tool("kube-controller-manager"), *as_admin, f"--controllers={CONTROLLERS}"]
        with running(controllers), running([tool("kube-scheduler"), *as_admin]):
            yield plane


def _write_certificate(key_path, certificate_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=loopback")
    now = dt.datetime.now(dt.UTC)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - dt.timedelta(days=1))
        .not_valid_after(now + dt.timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    key_path.write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    )
    certificate_path.write_bytes(certificate.public_bytes(pem))
