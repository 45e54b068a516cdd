# Debian keeps its Go libraries in a GOPATH, so the build needs no network.
export GO111MODULE = off
export GOPATH = /usr/share/gocode

out_logfmt.so: *.go
	go build -buildmode=c-shared -o $@ .

.PHONY: vet
vet:
	go vet .
