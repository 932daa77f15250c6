package security

import (
	"crypto/tls"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	h "kelpie/conformance/harness"
)

const storePassword = "open-sesame"

// makeStores turns the node's PEM files into both binary formats, with the tools that people use.
func makeStores(t *testing.T, node *h.Node) {
	for _, line := range []string{
		"openssl pkcs12 -export -in keys.pem -name broker -passout pass:$P -out keys.PKCS12",
		"keytool -importkeystore -srckeystore keys.PKCS12 -srcstorepass $P -srcalias broker" +
			" -deststoretype JKS -destkeystore keys.JKS -deststorepass $P -destkeypass key-$P",
		"keytool -importcert -noprompt -file trusted.pem -storetype PKCS12 -keystore trusted.PKCS12 -storepass $P",
		"keytool -importcert -noprompt -file trusted.pem -storetype JKS -keystore trusted.JKS -storepass $P",
	} {
		words := strings.Fields(strings.ReplaceAll(line, "$P", storePassword))
		command := exec.Command(words[0], words[1:]...)
		command.Dir = node.Dir
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", line, err, output)
		}
	}
}

var demandsCertificate = h.Props{"ssl.client.auth": "required"}

func TestPKCS12AndJKSStores(t *testing.T) {
	t.Parallel()
	authority, formats := h.NewAuthority(), []string{"PKCS12", "JKS"}
	cluster := h.StartCluster(t, h.Options{Configure: func(node *h.Node) {
		node.PEMStores(authority)
		makeStores(t, node)
		for _, format := range formats {
			node.AddListener(format, "SSL", demandsCertificate, h.Props{
				"ssl.keystore.type": format, "ssl.keystore.location": filepath.Join(node.Dir, "keys."+format), "ssl.keystore.password": storePassword,
				"ssl.truststore.type": format, "ssl.truststore.location": filepath.Join(node.Dir, "trusted."+format), "ssl.truststore.password": storePassword,
			})
		}
		node.ConfigureListener("JKS", h.Props{"ssl.key.password": "key-" + storePassword})
	}})
	for _, format := range formats {
		h.Equal(t, format+": a trusted client is served", served(dialTLS(t, cluster, format, authority.ClientConfig(authority.IssueTo("carol")))), true)
		h.Equal(t, format+": a stranger is served", served(dialTLS(t, cluster, format, authority.ClientConfig(h.NewAuthority().IssueTo("carol")))), false)
	}
	settings := describedSettings(t, cluster.Node(1).Connect(t), storePassword)
	for _, name := range []string{"ssl.keystore.password", "ssl.truststore.password", "ssl.key.password"} {
		h.Equal(t, name+" is listed as sensitive", settings["listener.name.jks."+name].IsSensitive, true)
	}
	h.Equal(t, "the output holds the password", strings.Contains(cluster.Node(1).Output(), storePassword), false)
}

func TestStoresAreReplacedWithoutARestart(t *testing.T) {
	t.Parallel()
	authority := h.NewAuthority()
	cluster := h.StartCluster(t, h.Options{Configure: func(node *h.Node) {
		node.AddListener("MUTUAL", "SSL", demandsCertificate, node.PEMStores(authority))
	}})
	node, carol := cluster.Node(1), authority.IssueTo("carol")
	connect := func(client *h.Identity) *h.Conn { return dialTLS(t, cluster, "MUTUAL", authority.ClientConfig(client)) }
	presents := func(server *h.Identity) bool {
		conn := connect(carol)
		defer conn.Close()
		return served(conn) && conn.Conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Equal(server.Leaf)
	}
	point := func(store, path string) int16 {
		change := setting{kmsg.ConfigResourceTypeBroker, "1", "listener.name.mutual.ssl." + store + ".location", path}
		return h.Call[*kmsg.IncrementalAlterConfigsResponse](t, node.Connect(t), change.set()).Resources[0].ErrorCode
	}
	old := connect(carol)
	h.Equal(t, "served at first", served(old), true)

	second, third := authority.IssueTo("broker"), authority.IssueTo("broker")
	h.Code(t, "a new file", point("keystore", node.WriteFile("new.pem", second.PEM())), nil)
	h.Eventually(t, "the second certificate is presented", func() bool { return presents(second) })
	h.Code(t, "the same file with new content", point("keystore", node.WriteFile("new.pem", third.PEM())), nil)
	h.Eventually(t, "the third certificate is presented", func() bool { return presents(third) })

	h.Code(t, "a missing file", point("keystore", filepath.Join(node.Dir, "missing.pem")), kerr.InvalidRequest)
	h.Code(t, "a file without a key", point("keystore", node.WriteFile("keyless.pem", second.CertificatePEM())), kerr.InvalidRequest)
	h.Equal(t, "the third certificate is still presented", presents(third), true)

	successor := h.NewAuthority()
	h.Code(t, "a new trust store", point("truststore", node.WriteFile("successor.pem", successor.CertificatePEM())), nil)
	h.Eventually(t, "the new authority's client is served", func() bool { return served(connect(successor.IssueTo("carol"))) })
	h.Equal(t, "the old authority's client is served anew", served(connect(carol)), false)
	h.Equal(t, "the first connection is still served", served(old), true)
}
