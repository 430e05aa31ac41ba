// Package reliability holds the tests behind docs/guarantees.md, and no code.
//
// A seed draws a world (world_test.go), a job to do in it (jobs_test.go) and the faults on the way
// (wire_test.go). check_test.go holds what happened against the simulator's truth, and mutants_test.go
// breaks the library to show that it notices.
package reliability
