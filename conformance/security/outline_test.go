package security

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// outline writes down all that a response says, and where: `Topics[Topic=t Partitions[NOT_CONTROLLER]]`.
// An error code appears by its name alone. What says nothing is left out: zero, -1, the least int32, and emptiness.
// So are the version, the throttle time, and the fields that are named in skip.
func outline(response any, skip ...string) string {
	return outlineOf(reflect.ValueOf(response), append(skip, "Version", "ThrottleMillis", "UnknownTags"))
}

func outlineOf(value reflect.Value, skip []string) string {
	if value = reflect.Indirect(value); !value.IsValid() || value.IsZero() {
		return ""
	}
	var parts []string
	switch value.Kind() {
	case reflect.Struct:
		for field, member := range value.Fields() {
			text := outlineOf(member, skip)
			switch {
			case field.Name == "ErrorCode" && member.Int() != 0:
				parts = append(parts, kerr.TypedErrorForCode(int16(member.Int())).Message)
			case text == "" || slices.Contains(skip, field.Name):
			case member.Kind() == reflect.Slice || member.Kind() == reflect.Struct:
				parts = append(parts, field.Name+"["+text+"]")
			default:
				parts = append(parts, field.Name+"="+text)
			}
		}
		return strings.Join(parts, " ")
	case reflect.Slice:
		for _, element := range value.Seq2() {
			parts = append(parts, outlineOf(element, skip))
		}
		return strings.Join(parts, ", ")
	case reflect.Array:
		return fmt.Sprintf("%x", value.Interface())
	}
	if value.CanInt() && (value.Int() == -1 || value.Int() == math.MinInt32) {
		return ""
	}
	return fmt.Sprint(value.Interface())
}
