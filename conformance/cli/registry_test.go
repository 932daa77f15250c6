package cli

import (
	encoding "encoding/binary"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	h "kelpie/conformance/harness"
)

const orderSchema = `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"},{"name":"note","type":["null","string"]}]}`

// registryOf serves Avro schemas by id to the user ada, and gives the lines of a client file for it.
func registryOf(t testing.TB, schemas map[string]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		schema, isKnown := schemas[strings.TrimPrefix(r.URL.Path, "/schemas/ids/")]
		if user, password, _ := r.BasicAuth(); user != "ada" || password != "lovelace" {
			http.Error(w, `{"error_code":401}`, http.StatusUnauthorized)
		} else if !isKnown {
			http.Error(w, `{"error_code":40403}`, http.StatusNotFound)
		} else {
			_ = json.NewEncoder(w).Encode(map[string]string{"schema": schema})
		}
	}))
	t.Cleanup(server.Close)
	return "schema.registry.url=" + server.URL + "\nbasic.auth.credentials.source=USER_INFO\nbasic.auth.user.info=ada:lovelace\n"
}

// avroOrder is an order without a note, as Confluent's serializer frames it.
func avroOrder(schema byte, id int64) *kgo.Record {
	return &kgo.Record{Value: append(encoding.AppendVarint([]byte{0, 0, 0, 0, schema}, id), 0)}
}

func TestSearchNamesWhatItCannotDecode(t *testing.T) {
	topic := topicOf(t, 1, avroOrder(1, 4514), avroOrder(9, 4515), avroOrder(1, 4516))
	with := invocation{env: []string{"KELPIE_COMMAND_CONFIG=" + configWith(t, registryOf(t, map[string]string{"1": orderSchema}))}}

	partial := kelpieWith(t, with, "search", topic.Name, "--where", ".value.id > 0", "--select", ".value").exits(1)
	partial.says("offset 1 of " + topic.Name + ":0").says("schema id 9")
	h.Equal(t, "the other matches", partial.stdout, "{\"id\":4514,\"note\":null}\n{\"id\":4516,\"note\":null}\n")

	refused := kelpieWith(t, with, "search", topic.Name, "--text", "4514", "-X", "basic.auth.user.info=ada:mistyped").exits(1).says("401")
	h.Equal(t, "the password is shown", strings.Contains(refused.stderr, "mistyped"), false)
	kelpie(t, "search", topic.Name, "--where", ".value.id > 0").exits(1).says("schema.registry.url")

	local := writeScratch(topic.Name+".avsc", orderSchema)
	h.Equal(t, "by a local schema", kelpie(t, "search", topic.Name, "--value-format", local, "--select", ".value.id").exits(0).stdout, "4514\n4515\n4516\n")
}

func TestWhyShowsTheRecordThatAGroupIsStuckAt(t *testing.T) {
	group := groupOf(topicOf(t, 1, avroOrder(1, 4514), avroOrder(1, 4515)), 1)
	joinWith(group, 0).leave()
	stuck := why(group, "--command-config", configWith(t, registryOf(t, map[string]string{"1": orderSchema}))).exits(0)
	h.Equal(t, "the record is shown", strings.Contains(stuck.stdout, `{"id":4515,"note":null}`), true)
}

func TestACopyIsRefusedIfTheIdsMeanSomethingElseThere(t *testing.T) {
	source, destination := topicOf(t, 1, avroOrder(1, 4515)), cluster.NewTopic(t, 1, forever)
	copyWith := func(schemas map[string]string) result {
		return kelpie(t, "replay", source.Name, "--command-config", configWith(t, registryOf(t, map[string]string{"1": orderSchema})),
			"--to-topic", destination.Name, "--to-bootstrap-server", bootstrap, "--to-command-config", configWith(t, registryOf(t, schemas)))
	}
	copyWith(map[string]string{"1": `"string"`}).exits(1).says("schema id 1")
	copyWith(nil).exits(1).says("schema id 1")
	h.Equal(t, "the destination's end", destination.Ask(h.Latest).Offset, 0)
	copyWith(map[string]string{"1": orderSchema}).exits(0)
	h.Equal(t, "the copy", spelledOut(consumed(destination, 1)), spelledOut(consumed(source, 1)))
}
