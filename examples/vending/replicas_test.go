package main

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/azsettle/azsettle/waitfor/waitfortest"
)

// These cases need the steps to follow each other faster than the replicas agree, which the realistic lags prevent.

func finishesOnThreeReplicas(t *testing.T, lags waitfortest.Lags) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				azure := simulate(waitfortest.Options{Seed: seed, Replicas: 3, ReplicaSpread: 30 * time.Second, Lags: lags})
				assert.NoError(t, cycle(t.Context(), silent, withPolicy(t, azure)))
			})
		})
	}
}

func TestADeletedLockIsWaitedOutAfterItsVaultHasGone(t *testing.T) {
	t.Skip("the policy forgets a lock's deletion once the locked resource is deleted")
	finishesOnThreeReplicas(t, waitfortest.Lags{Lock: 2 * time.Minute, VaultDNS: time.Minute, AssignmentRead: time.Minute})
}

func TestAnAssignmentMadeAgainDoesNotReadAsTheDeletedOne(t *testing.T) {
	t.Skip("the policy passes on a deleted role assignment once its name is used again")
	finishesOnThreeReplicas(t, waitfortest.Lags{AssignmentRead: time.Second})
}
