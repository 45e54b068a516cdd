package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"sort"
	"time"

	"github.com/ugorji/go/codec"
)

// A chunk is a run of events in MessagePack, each [[time, metadata], record].
type event struct {
	_struct struct{} `codec:",toarray"`
	Header  header
	Record  map[string]interface{}
}

type header struct {
	_struct  struct{} `codec:",toarray"`
	Time     interface{}
	Metadata map[string]interface{}
}

// printer is the context of one output.
type printer struct {
	prefix string
}

func (p printer) format(tag string, chunk []byte) ([]byte, error) {
	var handle codec.MsgpackHandle
	handle.RawToString = true
	decoder := codec.NewDecoderBytes(chunk, &handle)
	var lines bytes.Buffer
	for decoder.NumBytesRead() < len(chunk) {
		var next event
		if err := decoder.Decode(&next); err != nil {
			return nil, err
		}
		when, err := eventTime(next.Header.Time)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(&lines, "%s time=%s tag=%q", p.prefix, when.Format(time.RFC3339Nano), tag)
		for _, key := range sortedKeys(next.Record) {
			fmt.Fprintf(&lines, " %s=%q", key, fmt.Sprint(next.Record[key]))
		}
		lines.WriteByte('\n')
	}
	return lines.Bytes(), nil
}

// eventTime reads extension 0: seconds and nanoseconds, four bytes each.
func eventTime(value interface{}) (time.Time, error) {
	stamp, ok := value.(codec.RawExt)
	if !ok || stamp.Tag != 0 || len(stamp.Data) != 8 {
		return time.Time{}, fmt.Errorf("%v is no event time", value)
	}
	seconds, nanos := binary.BigEndian.Uint32(stamp.Data), binary.BigEndian.Uint32(stamp.Data[4:])
	return time.Unix(int64(seconds), int64(nanos)).UTC(), nil
}

func sortedKeys(record map[string]interface{}) []string {
	keys := make([]string, 0, len(record))
	for key := range record {
		keys = append(keys, key)
	}
	sort.Strings(keys)
	return keys
}
