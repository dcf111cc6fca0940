"""What the overlays render, and what the schemas and a real API server say to it."""

import json
import os

import pytest
from ruamel.yaml import YAML

from tests.kubernetes.cluster import ROOT, make
from tests.test_manual import snippets

OVERLAYS = sorted(each.name for each in (ROOT / "deploy/overlays").iterdir())


def render(*variables):
    done = make("render", *variables)
    assert done.returncode == 0, done.stderr
    return list(YAML(typ="safe").load_all(done.stdout))


def of_kind(manifests, *kinds):
    return {each["metadata"]["name"]: each for each in manifests if each["kind"] in kinds}


def own_overlay(folder, **settings):
    production = os.path.relpath(ROOT / "deploy/overlays/production", folder.resolve())
    (folder / "kustomization.yaml").write_text(json.dumps({"resources": [production]} | settings))
    return f"OVERLAY={folder}"


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_every_resource_is_valid_and_none_is_a_secret(overlay):
    manifests = render(f"OVERLAY={overlay}")
    done = make("validate", f"OVERLAY={overlay}")
    assert done.returncode == 0, done.stdout
    # A kind without a schema would only be warned of.
    assert done.stdout.count("passed for resource") == len(manifests)
    assert not of_kind(manifests, "Secret")


def test_validating_finds_a_misspelt_field(tmp_path):
    patch = json.dumps([{"op": "add", "path": "/spec/replica", "value": 3}])
    overlay = own_overlay(tmp_path, patches=[{"target": {"kind": "Deployment"}, "patch": patch}])
    done = make("validate", overlay)
    assert done.returncode != 0
    assert "'replica' was unexpected" in done.stdout


def test_an_unknown_overlay_is_answered_with_the_known_ones():
    done = make("render", "OVERLAY=staging")
    assert done.returncode != 0
    assert " ".join(OVERLAYS) in done.stderr


@pytest.mark.parametrize("image", ["registry.example.com:5000/a/b:1", f"site@sha256:{'0' * 64}"])
def test_image_replaces_that_of_the_services_alone(image):
    workloads = of_kind(render(f"IMAGE={image}"), "Deployment", "StatefulSet")
    assert {
        name: [container["image"] for container in each["spec"]["template"]["spec"]["containers"]]
        for name, each in workloads.items()
    } == {"command-service": [image], "projection-worker": [image], "postgres": ["postgres:17"]}


def test_the_manuals_way_to_set_a_variable_rolls_the_pods(tmp_path):
    generator = YAML(typ="safe").load(snippets("docs/kubernetes.md", "yaml")[0])
    before = render("OVERLAY=production")
    after = render(own_overlay(tmp_path, configMapGenerator=generator))
    (name,) = of_kind(after, "ConfigMap").keys() - of_kind(before, "ConfigMap").keys()
    assert of_kind(after, "ConfigMap")[name]["data"]["TREERING_LOG_LEVEL"] == "debug"
    for deployment in of_kind(after, "Deployment").values():
        (container,) = deployment["spec"]["template"]["spec"]["containers"]
        assert container["envFrom"][0] == {"configMapRef": {"name": name}}


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_pods_are_admitted_as_restricted_and_not_if_they_may_be_root(cluster, overlay):
    manifests = render(f"OVERLAY={overlay}")
    (namespace,) = of_kind(manifests, "Namespace").values()
    namespace["metadata"]["name"] = name = f"admission-{overlay}"
    cluster.kubectl("create", "-f-", input=json.dumps(namespace))
    cluster.kubectl("wait", "-n", name, "--for=create", "serviceaccount/default", "--timeout=2m")

    def admit(spec):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": spec}
        command = ["create", "-n", name, "--dry-run=server", "-f-"]
        return cluster.kubectl(*command, input=json.dumps(pod), check=False)

    for workload in of_kind(manifests, "Deployment", "StatefulSet", "CronJob").values():
        spec = workload["spec"].get("jobTemplate", workload)["spec"]["template"]["spec"]
        for claim in workload["spec"].get("volumeClaimTemplates", []):
            volume = claim["metadata"]["name"]
            spec["volumes"].append({"name": volume, "persistentVolumeClaim": {"claimName": volume}})
        admitted = admit(spec)
        assert (admitted.returncode, admitted.stderr) == (0, "")
        # The level does not ask for these.
        (container,) = spec["containers"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["resources"]["requests"].keys() == {"cpu", "memory"}

        del spec["securityContext"]["runAsNonRoot"]
        assert 'violates PodSecurity "restricted:latest"' in admit(spec).stderr


def test_migrations_wait_for_the_rollout_and_come_with_its_image():
    manifests = render("OVERLAY=own-hooks", "IMAGE=registry.example.com/site:2")
    template = of_kind(manifests, "CronJob")["migrate"]["spec"]
    pod = template["jobTemplate"]["spec"]["template"]
    assert template["suspend"] and not of_kind(manifests, "Job")
    assert [x["image"] for x in pod["spec"]["containers"]] == ["registry.example.com/site:2"]
    files = of_kind(manifests, "ConfigMap")[pod["spec"]["volumes"][0]["configMap"]["name"]]["data"]
    assert files.keys() == {
        x.name for x in (ROOT / "deploy/overlays/own-hooks/migrations").iterdir()
    }
    (policy,) = of_kind(manifests, "NetworkPolicy").values()
    admitted = (x.get("podSelector") for x in policy["spec"]["ingress"][0]["from"])
    assert any(
        x and x["matchLabels"].items() <= pod["metadata"]["labels"].items() for x in admitted
    )
