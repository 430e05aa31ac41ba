// Package waitfor waits until Azure honours a change, or says why it never will.
//
// Put [Permission], [ManagementGroup], [Principal], [Token] or [Until] where a program would sleep, [Check] at
// the start of a pipeline, and [Retry] around an operation whose denial arrives in its last poll.
//
// The package also holds what every package of the module shares: [Error] with its verdicts and reasons,
// [Limits], [Event], and the per-call settings [WithLimits], [WithChange] and [NoWait].
package waitfor
