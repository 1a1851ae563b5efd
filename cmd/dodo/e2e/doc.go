// Package e2e tests the built dodo program from outside, with the real ssh, git and other clients.
//
// Most tests are scripts, in the folders of testdata. To run one:
//
//	go test ./cmd/dodo/e2e -run TestScript/main_job
package e2e
