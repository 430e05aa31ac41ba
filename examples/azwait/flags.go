package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
)

// A duration is a flag that also takes bare seconds, as sleep does.
type duration struct {
	value time.Duration
	given bool
}

// Set implements pflag.Value.
func (d *duration) Set(text string) (err error) {
	if text = unquote(text); strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	if d.value, err = time.ParseDuration(text); err != nil || d.value < 0 {
		return errors.New("give a number of seconds, or a time such as 90s, 15m or 1h30m")
	}
	d.given = true
	return nil
}

// String implements pflag.Value.
func (d *duration) String() string {
	if !d.given {
		return ""
	}
	return d.value.String()
}

// Type implements pflag.Value.
func (*duration) Type() string { return "time" }

// limit is the flag as a field of waitfor.Limits, where "no time at all" is negative.
func (d *duration) limit(otherwise time.Duration) time.Duration {
	switch {
	case !d.given:
		return otherwise
	case d.value == 0:
		return -1
	}
	return d.value
}

type azureCloud struct {
	cloud.Configuration
	vaultSuffix string
	names       []string // ours and Terraform's, then those of the Azure CLI, PowerShell and the SDK
}

var clouds = []azureCloud{
	{cloud.AzurePublic, ".vault.azure.net", []string{"public", "azurecloud", "azurepubliccloud", "azurepublic"}},
	{cloud.AzureGovernment, ".vault.usgovcloudapi.net", []string{"usgovernment", "azureusgovernment", "azureusgovernmentcloud", "azuregovernment"}},
	{cloud.AzureChina, ".vault.azure.cn", []string{"china", "azurechinacloud", "azurechina"}},
}

func parseCloud(name string) (azureCloud, error) {
	for _, c := range clouds {
		if slices.Contains(c.names, strings.ToLower(unquote(name))) {
			return c, nil
		}
	}
	return azureCloud{}, fmt.Errorf("--cloud is %q, and must be public, usgovernment or china", name)
}
