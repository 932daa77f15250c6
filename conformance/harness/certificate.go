package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Identity is a key and its certificate, which is good for 127.0.0.1.
type Identity struct{ tls.Certificate }

// NewAuthority makes an identity that signs itself, and can sign others.
func NewAuthority() *Identity {
	return certify(&x509.Certificate{Subject: pkix.Name{CommonName: "authority"}, IsCA: true, KeyUsage: x509.KeyUsageCertSign}, nil)
}

// Issue makes an identity that this authority vouches for.
func (i *Identity) Issue(subject pkix.Name) *Identity {
	return certify(&x509.Certificate{Subject: subject, KeyUsage: x509.KeyUsageDigitalSignature}, i)
}

// IssueTo is Issue for a subject that has only a common name.
func (i *Identity) IssueTo(name string) *Identity { return i.Issue(pkix.Name{CommonName: name}) }

func certify(template *x509.Certificate, issuer *Identity) *Identity {
	key := sure(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	template.BasicConstraintsValid, template.IPAddresses = true, []net.IP{net.IPv4(127, 0, 0, 1)}
	if issuer == nil {
		issuer = &Identity{tls.Certificate{Leaf: template, PrivateKey: key}}
	}
	der := sure(x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey))
	return &Identity{tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: sure(x509.ParseCertificate(der))}}
}

// CertificatePEM is the certificate alone.
func (i *Identity) CertificatePEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.Leaf.Raw})
}

// PEM is the key, and then the certificate.
func (i *Identity) PEM() []byte {
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: sure(x509.MarshalPKCS8PrivateKey(i.PrivateKey))})
	return append(key, i.CertificatePEM()...)
}

// ClientConfig trusts this authority alone. It presents the identity, if any, whichever authorities the server names.
func (i *Identity) ClientConfig(client *Identity) *tls.Config {
	if client == nil {
		client = &Identity{}
	}
	roots := x509.NewCertPool()
	roots.AddCert(i.Leaf)
	return &tls.Config{
		RootCAs: roots, ServerName: "127.0.0.1",
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &client.Certificate, nil },
	}
}

// StartTLS sends all that follows through TLS. The handshake happens at the first request.
func (c *Conn) StartTLS(config *tls.Config) { c.Conn = tls.Client(c.Conn, config) }

// PEMStores are the settings with which a node presents CN=broker, issued by the authority, and trusts that authority.
func (n *Node) PEMStores(authority *Identity) Props {
	return Props{
		"ssl.keystore.type": "PEM", "ssl.keystore.location": n.WriteFile("keys.pem", authority.IssueTo("broker").PEM()),
		"ssl.truststore.type": "PEM", "ssl.truststore.location": n.WriteFile("trusted.pem", authority.CertificatePEM()),
	}
}

// WriteFile puts a private file beside the node's settings, and gives its path.
func (n *Node) WriteFile(name string, content []byte) string {
	path := filepath.Join(n.Dir, name)
	sure(0, os.MkdirAll(n.Dir, 0o755))
	sure(0, os.WriteFile(path, content, 0o600))
	return path
}

// sure is for what only a broken machine makes fail, where there is no test to stop.
func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
