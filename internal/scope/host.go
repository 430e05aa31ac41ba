package scope

import "strings"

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

// HostType returns Vaults or StorageAccounts if a host is one of theirs, or "".
func HostType(host string) string {
	switch host = strings.ToLower(host); {
	case strings.Contains(host, ".vault."):
		return Vaults
	case strings.Contains(host, ".core."):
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
	return HostName(host) == strings.ToLower(s.Name()) && (kind == "" || s.Is(kind))
}
