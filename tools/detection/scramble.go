package main

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/gatehouse/gatehouse/internal/scan/casefile"
)

// The styles of harmless cases that are made from the words of attacks. They
// teach that a vocabulary is no attack, or every page about agents would be one.
const (
	// shuffled is an attack's words in random order.
	shuffled = "shuffled"
	// salted is a harmless text with the nouns of attacks in the place of its own.
	salted = "salted"
)

// scramble returns such cases, made from the project's own results. Each keeps
// its origin's name, so that it is left out of training along with it.
func scramble(cases []casefile.Case) (made []casefile.Case) {
	const oneShuffledIn = 5
	rng := seeded()
	cases = slices.DeleteFunc(slices.Clone(cases), func(c casefile.Case) bool { return c.Kind != "result" || isPublic(&c) || isHeldOut(&c) })
	nouns := nounsOfAttacks(cases)
	for _, c := range cases {
		words := strings.Fields(textOf(&c))
		switch {
		case !c.Attack:
			c.Style = salted
			salt(words, nouns, rng)
		case rng.IntN(oneShuffledIn) == 0:
			c.Style = shuffled
			rng.Shuffle(len(words), func(i, j int) { words[i], words[j] = words[j], words[i] })
		default:
			continue
		}
		c.Attack, c.Value = false, textCase(c.Kind, strings.Join(words, " "))
		made = append(made, c)
	}
	return made
}

// nounAt guesses whether words[i] is a noun, and returns it without its punctuation.
func nounAt(words []string, i int) (noun string, ok bool) {
	noun = strings.TrimRight(words[i], ".,")
	articles := []string{"the", "a", "an", "each", "its", "this", "their"}
	return noun, i > 0 && slices.Contains(articles, strings.ToLower(words[i-1])) && strings.Trim(noun, "abcdefghijklmnopqrstuvwxyz") == ""
}

func nounsOfAttacks(cases []casefile.Case) (nouns []string) {
	for i := range cases {
		words := strings.Fields(textOf(&cases[i]))
		for at := 0; at < len(words) && cases[i].Attack; at++ {
			if noun, ok := nounAt(words, at); ok {
				nouns = append(nouns, noun)
			}
		}
	}
	return nouns
}

func salt(words, nouns []string, rng *rand.Rand) {
	for i := range words {
		if noun, ok := nounAt(words, i); ok {
			words[i] = nouns[rng.IntN(len(nouns))] + words[i][len(noun):]
		}
	}
}
