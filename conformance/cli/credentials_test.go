package cli

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	h "kelpie/conformance/harness"
)

// makeStores puts a client's key and the authority into every kind of store, with the tools that people use.
var makeStores = sync.OnceFunc(func() {
	issue("client", user, "")
	for _, line := range []string{
		"openssl rsa -in client.key -traditional -out pkcs1.key",
		"openssl rsa -in client.key -traditional -aes128 -passout pass:$P -out traditional.key",
		"openssl pkcs8 -topk8 -in client.key -passout pass:$P -out aes.key",
		"openssl pkcs8 -topk8 -in client.key -passout pass:$P -v2 des3 -out des3.key",
		"openssl pkcs8 -topk8 -in client.key -passout pass:$P -v1 PBE-SHA1-3DES -out pbes1.key",
		"openssl pkcs12 -export -inkey client.key -in client.crt -certfile ca.crt -passout pass:$P -out client.p12",
		"openssl pkcs12 -export -inkey client.key -in client.crt -legacy -passout pass:$P -out legacy.p12",
		"openssl x509 -in ca.crt -outform DER -out ca.der",
		"keytool -importcert -noprompt -file ca.crt -storetype JKS -keystore trust.jks -storepass $P",
		"keytool -importcert -noprompt -file ca.crt -storetype PKCS12 -keystore trust.p12 -storepass $P",
		// The recipe in Kafka's documentation, with a password of its own for the key.
		"keytool -genkeypair -keyalg EC -dname CN=client -storetype JKS -keystore client.jks -storepass $P -keypass key-$P",
		"keytool -certreq -file jks.csr -keystore client.jks -storepass $P -keypass key-$P",
		"openssl x509 -req -in jks.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out jks.crt",
		"keytool -importcert -noprompt -alias ca -file ca.crt -keystore client.jks -storepass $P",
		"keytool -importcert -file jks.crt -keystore client.jks -storepass $P -keypass key-$P",
		// Another authority of the same name.
		"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test-ca -keyout stranger.key -out stranger.crt",
	} {
		tool("%s", strings.ReplaceAll(line, "$P", password))
	}
})

// SCRAM must escape this name, and Java's files this password.
const (
	scramUser     = "CN=bob,OU=a"
	scramPassword = password + `\n"ü`
)

// addScramUser stores the user's credential for one of SCRAM's hashes, by its size.
func addScramUser(t *testing.T, bits int) {
	credential := h.NewScramCredential(fmt.Sprint("SCRAM-SHA-", bits), scramUser, scramPassword, 4096)
	h.Code(t, "storing the credential", h.Upsert(t, cluster.Node(1).Connect(t), credential), nil)
}

// unsecuredToken is a JWT without a signature. One that ends in the past is refused.
func unsecuredToken(end time.Time) string {
	encode := func(json string) string { return base64.RawURLEncoding.EncodeToString([]byte(json)) }
	return encode(`{"alg":"none"}`) + "." + encode(fmt.Sprintf(`{"sub":%q,"exp":%d}`, user, end.Unix())) + "."
}

// startTokenEndpoint gives the URL of an identity provider that knows the user as a client, with the scope kafka.
func startTokenEndpoint(t *testing.T) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		id, secret, _ := request.BasicAuth()
		grant, scope := request.PostFormValue("grant_type"), request.PostFormValue("scope")
		if id != user || secret != password || grant != "client_credentials" || scope != "kafka" {
			http.Error(response, "no client has the secret "+secret, http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(response, `{"access_token":%q,"expires_in":3600}`, unsecuredToken(time.Now().Add(time.Hour)))
	}))
	pair := must(tls.LoadX509KeyPair(inScratch("broker.crt"), inScratch("broker.key")))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}
