# Only Go is needed, except by lint, which needs golangci-lint 2.
GOLANGCI_LINT ?= golangci-lint

.PHONY: build install test race lint fmt generate clean

build:
	CGO_ENABLED=0 go build -o bin/ ./cmd/sinter

install:
	CGO_ENABLED=0 go install ./cmd/sinter

test:
	go test ./...

# The packages that share memory between goroutines. The race detector needs a C compiler.
race:
	go test -race -short ./runtime/... ./frontends/hub

lint:
	$(GOLANGCI_LINT) run

fmt:
	gofmt -w .

# Rewrites gen/ after a change to an architecture, a format, a pass or a kernel.
generate:
	go generate ./...

clean:
	rm -rf bin
