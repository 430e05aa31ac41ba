// Package bench measures the library against other tools, on a simulated Azure. It has only tests.
//
// Waiting is measured in virtual time, which needs a test to run in. This prints the tables of
// docs/performance.md and draws docs/extra-wait.svg:
//
//	go test ./internal/bench -tags pim -run TestFigures -figures -v -timeout 30m
//
// The tag adds the PIM rows, which need the Graph SDK and so minutes to build. This prints the waits after a write:
//
//	go test ./internal/bench -run TestWriteFigures -figures -v -timeout 10m
//
// Without -figures the tests hold the targets on a few seeds and write nothing. Real time is measured only by the
// benchmarks.
package bench
