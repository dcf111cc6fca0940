"""Applies rendered manifests with the Secrets that they lack, waits for the pods, and migrates.

A Secret that exists is never changed. Values reach kubectl on its input, not as arguments.
"""

from __future__ import annotations

import argparse
import json
import os
import secrets
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

Manifest = dict[str, Any]
Secrets = dict[str, dict[str, str]]

KUBECTL = shlex.split(os.environ.get("KUBECTL") or "kubectl")
DATABASE = "treering-database"
TOKENS = "treering-tokens"
WORKER_TOKEN = "treering-worker-token"
ADMIN_TOKEN = "treering-admin-token"
MIGRATION_TOKEN = "treering-migration-token"
MIGRATE = "migrate"
# What to give `kubectl create secret generic`.
SOURCES = {
    DATABASE: "--from-file=url=FILE",
    TOKENS: "--from-file=tokens.yaml",
    WORKER_TOKEN: "--from-file=token=FILE",
    MIGRATION_TOKEN: "--from-file=token=FILE",
    "treering-tls": "--from-file=tls.crt --from-file=tls.key --from-file=ca.crt",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifests", type=Path)
    parser.add_argument("--timeout", default="10m", help="for each rollout")
    options = parser.parse_args()

    manifests: list[Manifest] = list(YAML(typ="safe").load_all(options.manifests))
    workloads = [each for each in manifests if each["kind"] in ("Deployment", "StatefulSet")]
    namespaces = {each["metadata"].get("namespace") for each in workloads}
    if len(namespaces) != 1 or not (namespace := namespaces.pop()):
        sys.exit("The overlay must set one `namespace` in its kustomization.yaml.")
    # `config current-context` would ignore --context.
    context = kubectl("config", "view", "--minify", "--output=jsonpath={.current-context}")
    print(f"Deploying to the namespace {namespace} of the context {context}.", flush=True)

    apply([each for each in manifests if each["kind"] == "Namespace"])
    provide_secrets(namespace, manifests)
    apply(manifests)
    # A Deployment waits for its database, so the database's own trouble is reported first.
    for each in sorted(workloads, key=lambda each: each["kind"] == "Deployment"):
        name = f"{each['kind']}/{each['metadata']['name']}"
        timeout = f"--timeout={options.timeout}"
        kubectl("rollout", "status", "--namespace", namespace, name, timeout, show=True)
    if MIGRATE in names_of("CronJob", manifests):
        migrate(namespace, options.timeout)


def migrate(namespace: str, timeout: str) -> None:
    """In a Job of its own, since another rollout may be running one too."""
    name, where = f"{MIGRATE}-{secrets.token_hex(4)}", f"--namespace={namespace}"
    kubectl("create", "job", name, f"--from=cronjob/{MIGRATE}", where, show=True)
    # `kubectl wait` cannot wait for one of two conditions, so it only waits for the first of any.
    kubectl(
        "wait",
        f"job/{name}",
        where,
        "--for=jsonpath={.status.conditions[0].type}",
        f"--timeout={timeout}",
    )
    ends = '--output=jsonpath={.status.conditions[?(@.status=="True")].type}'
    while not (
        reached := {*kubectl("get", "job", name, where, ends).split()} & {"Complete", "Failed"}
    ):
        time.sleep(1)
    if "Failed" in reached:
        sys.exit(f"The migrations have failed. See why with: kubectl {where} logs job/{name}")
    print("The content is migrated.")


def apply(manifests: list[Manifest]) -> None:
    # Server-side, because otherwise a ConfigMap must fit into an annotation of 256 KiB.
    if manifests:
        command = ("apply", "--server-side", "--force-conflicts", "--filename=-")
        kubectl(*command, items=manifests, show=True)


def provide_secrets(namespace: str, manifests: list[Manifest]) -> None:
    listed = kubectl("get", "secrets", "--namespace", namespace, "--output=name")
    present = {line.removeprefix("secret/") for line in listed.split()}
    present |= names_of("Secret", manifests)
    missing = set(secrets_used_by(manifests)) - present

    new: Secrets = {}
    # These match each other, so they are made together or not at all.
    if {TOKENS, WORKER_TOKEN} <= missing and ADMIN_TOKEN not in present:
        new |= new_tokens(for_migrations=MIGRATION_TOKEN in missing)
    if DATABASE in missing and "postgres" in names_of("StatefulSet", manifests):
        password = secrets.token_hex(24)
        url = f"postgresql://treering:{password}@postgres:5432/treering"
        new[DATABASE] = {"url": url, "password": password}

    if lacking := sorted(missing - set(new)):
        create = f"  kubectl --namespace {namespace} create secret generic"
        lines = [f"{create} {name} {SOURCES[name]}" for name in lacking]
        sys.exit("\n".join(["Create these Secrets, and deploy again:", *lines]))
    if new:
        items = [
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}
            for name, data in new.items()
        ]
        kubectl("create", "--namespace", namespace, "--filename=-", items=items, show=True)


def names_of(kind: str, manifests: list[Manifest]) -> set[str]:
    return {each["metadata"]["name"] for each in manifests if each["kind"] == kind}


def secrets_used_by(value: object) -> Iterator[str]:
    """Only Treering's own: another may be one that an operator is yet to make."""
    match value:
        case {"optional": True}:
            pass
        case {"secretName": name} | {"secretKeyRef": {"name": name}} if name in SOURCES:
            yield name
        case dict():
            yield from secrets_used_by(list(value.values()))
        case list():
            for each in value:
                yield from secrets_used_by(each)


def new_tokens(for_migrations: bool) -> Secrets:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "tokens.yaml")

        def create(name: str, *rights: str) -> dict[str, str]:
            command = [sys.executable, "-m", "treering.cli", "token", "create", name]
            command += [*(f"--right={each}" for each in rights), f"--tokens={file}"]
            return {"token": subprocess.check_output(command, text=True).strip()}

        tokens = {
            WORKER_TOKEN: create("projection-worker", "events"),
            ADMIN_TOKEN: create("admin", "admin"),
        }
        if for_migrations:
            tokens[MIGRATION_TOKEN] = create("migration", "write", "publish", "events")
        return tokens | {TOKENS: {file.name: file.read_text()}}


def kubectl(*arguments: str, items: list[Manifest] | None = None, show: bool = False) -> str:
    """If kubectl fails, it has said why, and this exits."""
    done = subprocess.run(
        [*KUBECTL, *arguments],
        input=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}) if items else "",
        stdout=None if show else subprocess.PIPE,
        text=True,
        check=False,
    )
    if done.returncode:
        sys.exit(done.returncode)
    return done.stdout or ""


if __name__ == "__main__":
    main()
