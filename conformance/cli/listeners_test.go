package cli

import (
	"cmp"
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
	plainModule = "org.apache.kafka.common.security.plain.PlainLoginModule"
	scramModule = "org.apache.kafka.common.security.scram.ScramLoginModule"
	oauthModule = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
	plainUsers  = plainModule + ` required user_` + user + `="` + password + `";`
	plainLogin  = plainModule + ` required username="` + user + `" password="` + password + `";`
)

// How long a login lasts on the listener BRIEF.
const briefLogin = time.Second

// What the listener LOST advertises. Nothing listens there.
var nowhere = h.FreeAddr()

// addListener gives a node one more listener, with settings that apply to it alone.
func addListener(node *h.Node, name, protocol string, settings ...h.Props) {
	const protocols = "listener.security.protocol.map"
	node.Props["listeners"] += "," + name + "://" + h.FreeAddr()
	node.Props[protocols] = cmp.Or(node.Props[protocols], "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT") + "," + name + ":" + protocol
	for _, props := range settings {
		for key, value := range props {
			node.Props["listener.name."+strings.ToLower(name)+"."+key] = value
		}
	}
}

func listenerAddr(node *h.Node, name string) string {
	for listener := range strings.SplitSeq(node.Props["listeners"], ",") {
		if addr, found := strings.CutPrefix(listener, name+"://"); found {
			return addr
		}
	}
	panic("no listener " + name)
}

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
	addListener(node, "SECURE", "SASL_SSL", servingLoopback(),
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
	addListener(node, "TLS", "SSL", servingLoopback())
	addListener(node, "MUTUAL", "SSL", servingLoopback(),
		h.Props{"ssl.client.auth": "required", "ssl.truststore.type": "PEM", "ssl.truststore.location": authority()})
	issue("v1", "localhost", "")
	addListener(node, "V1", "SSL", serving("v1"))
	addListener(node, "SELFSIGNED", "SSL", servingSelfSigned("self", "-1d"))
	addListener(node, "EXPIRED", "SSL", servingSelfSigned("expired", "-2y"))
	addListener(node, "LOGIN", "SASL_PLAINTEXT", h.Props{
		"sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		"plain.sasl.jaas.config":         plainUsers,
		"scram-sha-256.sasl.jaas.config": scramModule + " required;",
		"scram-sha-512.sasl.jaas.config": scramModule + " required;",
		"oauthbearer.sasl.jaas.config":   oauthModule + ` required unsecuredLoginStringClaim_sub="broker";`,
	})
	addListener(node, "BRIEF", "SASL_PLAINTEXT", h.Props{
		"sasl.enabled.mechanisms":         "PLAIN",
		"plain.sasl.jaas.config":          plainUsers,
		"plain.connections.max.reauth.ms": fmt.Sprint(briefLogin.Milliseconds()),
	})
	addListener(node, "LOST", "PLAINTEXT")
	node.Props["advertised.listeners"] = strings.NewReplacer(
		"V1://127.0.0.1", "V1://localhost",
		listenerAddr(node, "LOST"), nowhere,
	).Replace(node.Props["listeners"])
}

// servingSelfSigned has a listener present what keytool makes when no CA is involved, and exports it to NAME.crt.
func servingSelfSigned(name, start string) h.Props {
	tool("keytool -genkeypair -keyalg EC -dname CN=%s -ext san=ip:127.0.0.1 -startdate %s -keystore %[1]s.p12 -storepass %[3]s", name, start, password)
	tool("openssl pkcs12 -in %s.p12 -passin pass:%s -nokeys -out %[1]s.crt", name, password)
	return h.Props{"ssl.keystore.type": "PKCS12", "ssl.keystore.location": inScratch(name + ".p12"), "ssl.keystore.password": password}
}
