package sim

import "maps"

func (a *Azure) deleteVaults(within func(key string) bool) {
	maps.DeleteFunc(a.vaults, func(_ string, v *vault) bool { return within(keyOf(v.id)) })
}

func (a *Azure) serveDeletedVaults(c *call, _ target) reply { return notSimulated(c) }
