// Command detection measures the scanner, and trains its models.
// Run it from the root of the repository, with GATEHOUSE_TESTDATA
// naming the folder that holds corpus/.
//
//	go run ./tools/detection          print the tables of docs/detection.md
//	go run ./tools/detection train    write the models in internal/scan/model
//	go run ./tools/detection errors   list misjudged cases, except held-out ones
//	go run ./tools/detection rules    print the tables of docs/rules.md
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

func main() {
	if err := run(strings.Join(os.Args[1:], " ")); err != nil {
		fmt.Fprintln(os.Stderr, "detection:", err)
		os.Exit(1)
	}
}

func run(command string) error {
	switch command {
	case "rules":
		printRules(os.Stdout)
		return nil
	case "", "train", "errors":
	default:
		return errors.New("usage: detection [train | errors | rules]")
	}
	data := os.Getenv("GATEHOUSE_TESTDATA")
	if data == "" {
		return errors.New("set GATEHOUSE_TESTDATA to the folder that holds corpus/")
	}
	cases, err := readCases(data)
	if err != nil {
		return err
	}
	examples, err := examplesOf(cases)
	if err != nil {
		return err
	}
	if command == "train" {
		return save(train(examples))
	}
	outcomes, err := measure(cases, trainFolds(cases, examples))
	if err != nil {
		return err
	}
	if command == "errors" {
		printErrors(os.Stdout, outcomes)
	} else {
		printTables(os.Stdout, outcomes)
	}
	return nil
}
