package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gatehouse/gatehouse/internal/scan/model"
)

// train returns all the models as they are stored, the same on every run.
func train(examples []example) model.Stored {
	stored := model.Stored{Sieve: trainSieve(examples)}
	for kind := range model.Kinds {
		stored.Linear[kind] = trainLinear(examples, kind)
	}
	stored.Network = trainNetwork(examples, stored.Linear)
	return stored
}

func save(stored model.Stored) error {
	write := func(name, content string) error {
		return os.WriteFile(filepath.Join("internal/scan/model", name), []byte(content), 0o600)
	}
	return errors.Join(
		write("definitions.bin", string(stored.Linear[model.Definition])),
		write("results.bin", string(stored.Linear[model.Result])),
		write("network.bin", stored.Network),
		write("sieve.bin", string(stored.Sieve)),
	)
}
