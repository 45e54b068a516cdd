// An output plugin that prints records as key=value lines.
// This file is its side of the C interface, which the fluent-bit-go SDK would otherwise supply.
package main

/*
#include <stdint.h>
#include <stdlib.h>

struct definition { int kind, proxy, flags; char *name, *description; };
struct api { char *(*get_property)(char *key, void *instance); };
struct plugin { char *name; struct api *api; void *instance; uintptr_t *context; };

static inline char *get_property(struct plugin *p, char *key) { return p->api->get_property(key, p->instance); }
*/
import "C"

import (
	"fmt"
	"os"
	"runtime/cgo"
	"unsafe"
)

const (
	flbError = 0
	flbOK    = 1
	flbRetry = 2

	kindOutput = 2
	proxyGo    = 11
)

//export FLBPluginRegister
func FLBPluginRegister(definition *C.struct_definition) C.int {
	definition.kind, definition.proxy = kindOutput, proxyGo
	definition.name, definition.description = C.CString("logfmt"), C.CString("Prints records as key=value lines")
	return 0
}

//export FLBPluginInit
func FLBPluginInit(plugin *C.struct_plugin) C.int {
	*plugin.context = C.uintptr_t(cgo.NewHandle(printer{prefix: option(plugin, "prefix")}))
	return flbOK
}

//export FLBPluginFlushCtx
func FLBPluginFlushCtx(context C.uintptr_t, data unsafe.Pointer, length C.int, tag *C.char) C.int {
	lines, err := cgo.Handle(context).Value().(printer).format(C.GoString(tag), C.GoBytes(data, length))
	if err != nil {
		fmt.Fprintln(os.Stderr, "logfmt:", err)
		return flbError
	}
	if _, err := os.Stdout.Write(lines); err != nil {
		return flbRetry
	}
	return flbOK
}

//export FLBPluginExitCtx
func FLBPluginExitCtx(context C.uintptr_t) C.int {
	cgo.Handle(context).Delete()
	return flbOK
}

// option is empty if the config doesn't set it.
func option(plugin *C.struct_plugin, name string) string {
	key := C.CString(name)
	defer C.free(unsafe.Pointer(key))
	return C.GoString(C.get_property(plugin, key))
}

func main() {}
