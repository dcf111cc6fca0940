# The name of a folder in deploy/overlays, or the path of an overlay of your own.
OVERLAY ?= trial
# Empty leaves the overlay's image, which is treering:local unless it names another.
IMAGE ?=
DOCKER ?= docker
KUBECTL ?= kubectl
ROLLOUT_TIMEOUT ?= 10m

overlay := $(or $(wildcard deploy/overlays/$(OVERLAY)),$(OVERLAY))
tag := $(or $(IMAGE),treering:local)
manifests := build/manifests.yaml
with_tools := PATH="$$PATH:$(CURDIR)/build/tools/bin"
with_kubectl := $(with_tools) KUBECTL="$(KUBECTL)"

.PHONY: image render validate deploy test-kubernetes test-languages $(manifests)

image: ## Build the container image, with the overlay's code if it has a Dockerfile (IMAGE=, OVERLAY=)
ifeq ($(wildcard $(overlay)/Dockerfile),)
	$(DOCKER) build --file deploy/Dockerfile --tag $(tag) .
else
	$(DOCKER) build --file deploy/Dockerfile --tag treering:base .
	$(DOCKER) build --file $(overlay)/Dockerfile --tag $(tag) $(overlay)
endif

render: $(manifests) ## Print the Kubernetes manifests (OVERLAY=trial, production or a path; IMAGE=)
	@cat $<

$(manifests):
	@test "$(firstword $(KUBECTL))" != kubectl || scripts/install-tools kubectl >&2
	@mkdir -p $(@D)
	@$(with_kubectl) deploy/render "$(overlay)" $(IMAGE) > $@

validate: .venv/installed $(manifests) ## Check the manifests against Kubernetes' schemas (OVERLAY=)
	$(BIN)/kubernetes-validate --strict $(manifests)

deploy: .venv/installed $(manifests) ## Deploy to kubectl's current cluster, and wait (OVERLAY=, IMAGE=)
	@$(with_kubectl) $(BIN)/python deploy/apply.py $(manifests) --timeout $(ROLLOUT_TIMEOUT)

test-kubernetes: setup ## Deploy the overlays to a local kube-apiserver, and run their pods as processes
	@scripts/install-tools kubectl kube-apiserver kube-controller-manager etcd openssl
	$(with_tools) $(BIN)/pytest --quiet tests/kubernetes

test-languages: setup ## Run the Node examples, and the manual's grpcurl and curl lines
	@scripts/install-tools grpcurl curl node npm
	$(with_tools) $(BIN)/python examples/node/run.py
	$(with_tools) $(BIN)/pytest --quiet tests/languages
