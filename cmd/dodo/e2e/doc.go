// Package e2e tests the built dodo program from outside, with the real ssh, git and other clients.
//
// Most tests are scripts, in the folders of testdata; scripts_test.go says which test runs which folder. A script has
// the commands of testscript, those in scriptCommands, and the programs in testdata/bin. The fault tests, in
// faults_*_test.go, are written in Go.
//
// A run builds dodo, starts one local cluster, and runs the tests on that cluster's network. With CLUSTER_DIR set,
// it uses the cluster that is up there. Where no cluster can start, the tests that need one are skipped, except in CI.
//
//	go test ./cmd/dodo/e2e -run TestScript/main_job
//
// With -short, a run starts no cluster and has only quickScripts, which need nothing but git and OpenSSH.
package e2e
