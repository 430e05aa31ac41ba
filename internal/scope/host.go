package scope

import (
	"slices"
	"strings"
)

// The types whose host names are known: the resource's name, and then a domain with a telling label.
const (
	Vaults          = "Microsoft.KeyVault/vaults"
	StorageAccounts = "Microsoft.Storage/storageAccounts"
)

// HostName returns the first label of a host in lower case, which for most data planes is the resource's name.
func HostName(host string) string {
	name, _, _ := strings.Cut(strings.ToLower(host), ".")
	return name
}

// ResourceNames returns the names that a host's resource may have. A region or "secondary" may follow it, but not a vault's.
func ResourceNames(host string) []string {
	name := HostName(host)
	if at := strings.LastIndexByte(name, '-'); at > 0 && HostType(host) != Vaults {
		return []string{name, name[:at]}
	}
	return []string{name}
}

// HostType returns Vaults or StorageAccounts if a host is one of theirs, or "".
func HostType(host string) string {
	switch host = strings.ToLower(host); {
	case strings.Contains(host, ".vault."):
		return Vaults
	case strings.Contains(host, ".core."), strings.Contains(host, ".storage."):
		return StorageAccounts
	}
	return ""
}

// HostType returns Vaults or StorageAccounts if s is one of them, or "".
func (s Scope) HostType() string {
	switch {
	case s.Is(Vaults):
		return Vaults
	case s.Is(StorageAccounts):
		return StorageAccounts
	}
	return ""
}

// Serves reports whether a host bears the name of the resource s, and is not known to be another type's.
func (s Scope) Serves(host string) bool {
	kind := HostType(host)
	return slices.Contains(ResourceNames(host), strings.ToLower(s.Name())) && (kind == "" || s.Is(kind))
}
