package cli

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	h "kelpie/conformance/harness"
)

// The one user of the PLAIN mechanism, and the password of every store and key. No output may hold the password.
const (
	user     = "alice"
	password = "open-sesame"
)

const (
	plainUsers = h.PlainModule + ` required user_` + user + `="` + password + `";`
	plainLogin = h.PlainModule + ` required username="` + user + `" password="` + password + `";`
)

// How long a login lasts on the listener BRIEF.
const briefLogin = time.Second

// What the listener LOST advertises. Nothing listens there.
var nowhere = h.FreeAddr()

// tool runs a command line in the scratch directory. No argument may hold a space.
func tool(format string, values ...any) {
	words := strings.Fields(fmt.Sprintf(format, values...))
	command := exec.Command(words[0], words[1:]...)
	command.Dir = scratch
	if output, err := command.CombinedOutput(); err != nil {
		panic(fmt.Errorf("%s: %w\n%s", command, err, output))
	}
}

// authority makes ca.crt and ca.key, and gives the certificate's path.
var authority = sync.OnceValue(func() string {
	tool("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test-ca -keyout ca.key -out ca.crt")
	return inScratch("ca.crt")
})

// issue makes NAME.key and NAME.crt, signed by the authority. Without an extension the certificate is X.509 v1,
// at least before OpenSSL 3.2.
func issue(name, commonName, extension string) {
	authority()
	tool("openssl req -newkey rsa:2048 -nodes -subj /CN=%s -keyout %s.key -out %[2]s.csr", commonName, name)
	if extension != "" {
		extension = "-extfile " + writeScratch(name+".ext", extension)
	}
	tool("openssl x509 -req -in %s.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out %[1]s.crt %s", name, extension)
}

func readScratch(name string) string { return string(must(os.ReadFile(inScratch(name)))) }

// serving has a listener present NAME.crt.
func serving(name string) h.Props {
	store := writeScratch(name+".pem", readScratch(name+".key")+readScratch(name+".crt"))
	return h.Props{"ssl.keystore.type": "PEM", "ssl.keystore.location": store}
}

var servingLoopback = sync.OnceValue(func() h.Props {
	issue("broker", "broker", "subjectAltName=IP:127.0.0.1")
	return serving("broker")
})

func withSecureListener(node *h.Node) {
	node.AddListener("SECURE", "SASL_SSL", servingLoopback(),
		h.Props{"sasl.enabled.mechanisms": "PLAIN", "plain.sasl.jaas.config": plainUsers})
}

func secureSettings() string {
	return fmt.Sprintf(`security.protocol=SASL_SSL
ssl.truststore.type=PEM
ssl.truststore.location=%s
sasl.mechanism=PLAIN
sasl.jaas.config=%s
`, authority(), plainLogin)
}

// withEveryListener adds a listener for each way to connect, and for each way in which that goes wrong.
func withEveryListener(node *h.Node) {
	withSecureListener(node)
	node.AddListener("TLS", "SSL", servingLoopback())
	node.AddListener("MUTUAL", "SSL", servingLoopback(),
		h.Props{"ssl.client.auth": "required", "ssl.truststore.type": "PEM", "ssl.truststore.location": authority()})
	issue("v1", "localhost", "")
	node.AddListener("V1", "SSL", serving("v1"))
	node.AddListener("SELFSIGNED", "SSL", servingSelfSigned("self", "-1d"))
	node.AddListener("EXPIRED", "SSL", servingSelfSigned("expired", "-2y"))
	node.AddListener("LOGIN", "SASL_PLAINTEXT", h.Props{
		"sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		"plain.sasl.jaas.config":         plainUsers,
		"scram-sha-256.sasl.jaas.config": h.ScramModule + " required;",
		"scram-sha-512.sasl.jaas.config": h.ScramModule + " required;",
		"oauthbearer.sasl.jaas.config":   h.OAuthModule + ` required unsecuredLoginStringClaim_sub="broker";`,
	})
	node.AddListener("BRIEF", "SASL_PLAINTEXT", h.Props{
		"sasl.enabled.mechanisms":         "PLAIN",
		"plain.sasl.jaas.config":          plainUsers,
		"plain.connections.max.reauth.ms": fmt.Sprint(briefLogin.Milliseconds()),
	})
	node.AddListener("LOST", "PLAINTEXT")
	node.Props["advertised.listeners"] = strings.NewReplacer(
		"V1://127.0.0.1", "V1://localhost",
		node.ListenerAddr("LOST"), nowhere,
	).Replace(node.Props["listeners"])
}

// servingSelfSigned has a listener present what keytool makes when no CA is involved, and exports it to NAME.crt.
func servingSelfSigned(name, start string) h.Props {
	tool("keytool -genkeypair -keyalg EC -dname CN=%s -ext san=ip:127.0.0.1 -startdate %s -keystore %[1]s.p12 -storepass %[3]s", name, start, password)
	tool("openssl pkcs12 -in %s.p12 -passin pass:%s -nokeys -out %[1]s.crt", name, password)
	return h.Props{"ssl.keystore.type": "PKCS12", "ssl.keystore.location": inScratch(name + ".p12"), "ssl.keystore.password": password}
}
