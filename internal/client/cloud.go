package client

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
)

// The services that azcore's cloud configurations leave out.
const (
	GraphService cloud.ServiceName = "microsoftGraph"
	VaultService cloud.ServiceName = "keyVault"
)

type knownCloud struct {
	arm, graph, vault string
	domains           []string
}

var knownClouds = []knownCloud{
	{"management.azure.com", "graph.microsoft.com", "vault.azure.net",
		[]string{".azure.com", ".azure.net", ".windows.net", ".azconfig.io", ".microsoft.com"}},
	{"management.usgovcloudapi.net", "graph.microsoft.us", "vault.usgovcloudapi.net",
		[]string{".usgovcloudapi.net", ".azure.us", ".microsoft.us"}},
	{"management.chinacloudapi.cn", "microsoftgraph.chinacloudapi.cn", "vault.azure.cn",
		[]string{".chinacloudapi.cn", ".azure.cn"}},
}

func (c knownCloud) owns(host string) bool {
	return slices.ContainsFunc(c.domains, func(domain string) bool { return strings.HasSuffix(host, domain) })
}

// Host is a URL's host in lower case, without the default port.
func Host(u *url.URL) string { return strings.TrimSuffix(strings.ToLower(u.Host), ":443") }

func hostOf(rawURL string) string {
	u, err := url.Parse(rawURL)
	if err != nil {
		return ""
	}
	return Host(u)
}

// service returns the configured service, or else the one at the host that a known cloud has for it.
func (a *Azure) service(name cloud.ServiceName, knownHost string) (cloud.ServiceConfiguration, error) {
	if s, ok := a.options.Cloud.Services[name]; ok && s.Audience != "" && (s.Endpoint != "" || name == VaultService) {
		return s, nil
	} else if !ok && knownHost != "" {
		return cloud.ServiceConfiguration{Endpoint: "https://" + knownHost, Audience: "https://" + knownHost}, nil
	}
	return cloud.ServiceConfiguration{}, errors.New("ClientOptions.Cloud needs an endpoint and audience for the service " + string(name))
}

// VaultSuffix is what the host of every vault in the configured cloud ends with, such as ".vault.azure.net".
func (a *Azure) VaultSuffix() (string, error) {
	s, err := a.service(VaultService, a.cloud.vault)
	return "." + hostOf(s.Audience), err
}

// IsResourceManager reports whether host is the configured cloud's Resource Manager, or one of its regional names.
func (a *Azure) IsResourceManager(host string) bool {
	return host == a.armHost || strings.HasSuffix(host, "."+a.armHost)
}

// InOtherCloud reports whether host belongs to a known cloud that is not the configured one.
func (a *Azure) InOtherCloud(host string) bool {
	return a.cloud.arm != "" && !a.cloud.owns(host) &&
		slices.ContainsFunc(knownClouds, func(c knownCloud) bool { return c.owns(host) })
}
