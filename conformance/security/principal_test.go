package security

import (
	"crypto/x509/pkix"
	"maps"
	"testing"

	h "kelpie/conformance/harness"
)

func TestCertificateBecomesAPrincipalByTheFirstRuleThatMatches(t *testing.T) {
	t.Parallel()
	const rules = "RULE:^CN=([^,]*),OU=services$/$1/,RULE:^CN=([^,]*),OU=([^,]*),O=example$/$1@$2/L, RULE:^CN=([^,]*),O=.*$/$1/U"
	authority := h.NewAuthority()
	cluster := h.StartCluster(t, h.Options{Props: h.Authorizer, Configure: func(node *h.Node) {
		maps.Copy(node.Props, node.PEMStores(authority))
		node.Props["ssl.principal.mapping.rules"] = rules + ",DEFAULT"
		node.AddListener("MUTUAL", "SSL", demandsCertificate)
		node.AddListener("STRICT", "SSL", demandsCertificate, h.Props{"ssl.principal.mapping.rules": rules})
	}})
	unmatched := pkix.Name{CommonName: "Carol", OrganizationalUnit: []string{"services-old"}}
	for user, subject := range map[string]pkix.Name{
		"Billing":                  {CommonName: "Billing", OrganizationalUnit: []string{"services"}},
		"carol@readers":            {CommonName: "Carol", OrganizationalUnit: []string{"Readers"}, Organization: []string{"example"}},
		"CAROL":                    {CommonName: "Carol", Organization: []string{"example"}},
		"CN=Carol,OU=services-old": unmatched,
		`CN=Doe\, Jane,C=NZ`:       {CommonName: "Doe, Jane", Country: []string{"NZ"}},
	} {
		topic, conn := filled(t, cluster), dialTLS(t, cluster, "MUTUAL", authority.ClientConfig(authority.Issue(subject)))
		h.Equal(t, user+" reads without a rule", canRead(conn, topic), false)
		cluster.Grant(t, allow(user, read, onTopic, topic.Name))
		h.Equal(t, user+" reads", canRead(conn, topic), true)
	}
	h.Equal(t, "served where no rule matches", served(dialTLS(t, cluster, "STRICT", authority.ClientConfig(authority.Issue(unmatched)))), false)
}
