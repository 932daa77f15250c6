package clients

import (
	"cmp"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	h "kelpie/conformance/harness"
)

// startApicurio gives the URL of its copy of Confluent's API. Its first start downloads it.
func startApicurio(t testing.TB) string {
	address := h.FreeAddr()
	_, port, _ := net.SplitHostPort(address)
	launch(t, program(t, "../../reference/apicurio", port))
	url := "http://" + address + "/apis/ccompat/v6"
	for deadline := time.Now().Add(4 * time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		if response, err := http.Get(url + "/subjects"); err == nil {
			response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return url
			}
		}
	}
	t.Fatal("Apicurio did not start")
	return ""
}

func TestSearchDecodesWhatConfluentsSerializersWrote(t *testing.T) {
	registry := startApicurio(t)
	avro, protobuf, json := cluster.NewTopic(t, 1, nil).Name, cluster.NewTopic(t, 1, nil).Name, cluster.NewTopic(t, 1, nil).Name
	succeed(t, program(t, python, "serializers.py", address(), registry, avro, protobuf, json))
	search := func(args ...string) []string {
		args = append([]string{"search", avro, protobuf, json, "-b", address(), "-X", "schema.registry.url=" + registry}, args...)
		output := succeed(t, program(t, cmp.Or(os.Getenv("KELPIE"), "kelpie"), args...)).stdout
		return strings.Split(strings.TrimSpace(output), "\n")
	}
	const order = `"price":-12.50,"at":"2025-06-01T12:00:00.000Z","due":"2025-06-02","to":{"city":"Zürich"}`
	h.Equal(t, "the values", search("--select", ".value"), []string{
		`{"id":9223372036854775807,"cents":250,` + order + `}`,
		`{"id":4515,"cents":null,` + order + `,"state":"PAID","tags":{"weights":[0.5]}}`,
		`{"order_id":18446744073709551615,"total":{"cents":-250},"at":"2025-06-01T12:00:00Z"}`,
		`{"order_id":4515,"stops":["Zürich","Bern"]}`,
		`{"where":"at sea"}`,
		`{"id":4515,"city":"Zürich"}`,
	})
	h.Equal(t, "matches of a text", search("--text", "zürich", "-i", "--count"), []string{"4"})
	h.Equal(t, "matches of a field", search("--where", "(.value.id // .value.order_id) == 4515", "--count"), []string{"3"})
}
