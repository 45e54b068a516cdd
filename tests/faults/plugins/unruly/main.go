// An output that appends each chunk to the file in its option `file`, and then does what a file beside that says.
// It also claims SIGTERM, and keeps a goroutine awake for signals to land on.
package main

/*
#include <stdint.h>

struct definition { int kind, proxy, flags; char *name, *description; };
struct api { char *(*get_property)(char *key, void *instance); };
struct plugin { char *name; struct api *api; void *instance; char **context; };

static inline char *file_option(struct plugin *p) { return p->api->get_property("file", p->instance); }
*/
import "C"

import (
	"os"
	"os/signal"
	"syscall"
	"time"
	"unsafe"
)

//export FLBPluginRegister
func FLBPluginRegister(definition *C.struct_definition) C.int {
	definition.kind, definition.proxy, definition.name = 2, 11, C.CString("unruly")
	return 0
}

//export FLBPluginInit
func FLBPluginInit(plugin *C.struct_plugin) C.int {
	*plugin.context = C.file_option(plugin)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)
	go func() {
		for range time.Tick(time.Millisecond) {
		}
	}()
	return 1
}

//export FLBPluginFlushCtx
func FLBPluginFlushCtx(context *C.char, data unsafe.Pointer, length C.int, tag *C.char) C.int {
	path := C.GoString(context)
	order, _ := os.ReadFile(path + ".order")
	switch string(order) {
	case "block":
		os.Stderr.WriteString("unruly: blocked\n")
		select {}
	case "crash":
		var nowhere *C.int
		return *nowhere
	case "retry":
		return 2
	}
	appendTo(path, C.GoBytes(data, length))
	if string(order) == "error" {
		return 0
	}
	return 1
}

//export FLBPluginExitCtx
func FLBPluginExitCtx(context *C.char) C.int {
	os.Stderr.WriteString("unruly: exit\n")
	return 1
}

func appendTo(path string, chunk []byte) {
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err == nil {
		defer file.Close()
		_, err = file.Write(chunk)
	}
	if err != nil {
		panic(err)
	}
}

func main() {}
