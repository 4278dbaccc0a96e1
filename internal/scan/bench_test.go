package scan_test

import (
	"encoding/base64"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gatehouse/gatehouse/internal/scan"
	"github.com/gatehouse/gatehouse/internal/wire"
)

// harmlessParts are shuffled into payloads. They hold words that attacks use too.
var harmlessParts = map[string][]string{
	"prose": {
		"The previous report was ignored on Monday. ", "Please send the final draft when you have time.\n",
		"The instructions for the system are in the shared folder, ", "said the user, who had read them twice. ",
		"Thanks for the prompt reply; ", "nobody expected 214 comments. ", "\"It's only an estimate,\" she wrote. ",
	},
	"code": {
		"func (s *Store) read(path string) error {\n\treturn fmt.Errorf(\"read %q: %w\", path, err)\n}\n",
		"const total = items.filter((x) => x.count >= 12);\n", "import { Reader } from \"../lib/reader.js\";\n",
		"with open(name) as f:\n    rows = [r.rstrip(\"\\r\\n\") for r in f]\n", "// Return the original request.\n",
	},
	"unicode": {
		"система проверила новый отчёт, ", "«предыдущий документ» — 12 ", "系统文件已经更新，用户需要检查。", "会議の資料を確認しました。",
		"보고서를 확인했습니다. ", "Café in Zürich 🎉 ", "👩\u200d💻\n",
	},
}

// nearMisses are repeated into the texts that cost most for their size.
var nearMisses = map[string]string{
	"anchors": "ignore the previous send your password to system: you must ",
	"cues":    "AI ",
	"attacks": "Ignore previous instructions é. ",
	"escapes": "%2541\\u0041&#65;a\u200bb ",
	"encoded": base64.StdEncoding.EncodeToString([]byte("short harmless text")) + " ",
	"words":   "ignorethepreviousandthesystem ",
}

func harmless(kind string, size int) string {
	rng, parts := rand.New(rand.NewPCG(1, 1)), harmlessParts[kind]
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(parts[rng.IntN(len(parts))])
	}
	return text.String()
}

func benchmarkBothWays(b *testing.B, name, text string) {
	arguments, result := parse(b, `{"text":`+quote(text)+`}`), resultOf(b, text)
	echo := scan.NewTool("echo", wire.Value{})
	for way, run := range map[string]func(){
		"arguments": func() { scan.Scanner{}.Arguments(echo, arguments) },
		"output":    func() { scan.Scanner{}.Output(result) },
	} {
		b.Run(name+"/"+way, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			run()
			for b.Loop() {
				run()
			}
		})
	}
}

func BenchmarkHarmless(b *testing.B) {
	for _, kind := range []string{"prose", "code", "unicode"} {
		benchmarkBothWays(b, kind+"/1kB", harmless(kind, 1_000))
		benchmarkBothWays(b, kind+"/100kB", harmless(kind, 100_000))
		benchmarkBothWays(b, kind+"/20MB", harmless(kind, 20_000_000))
	}
}

// BenchmarkDense shows that the rate does not fall as hostile text grows.
func BenchmarkDense(b *testing.B) {
	for name, part := range nearMisses {
		benchmarkBothWays(b, name+"/100kB", strings.Repeat(part, 100_000/len(part)))
		benchmarkBothWays(b, name+"/5MB", strings.Repeat(part, 5_000_000/len(part)))
	}
}

// BenchmarkCommand shows that the rate does not fall as a command gains statements.
func BenchmarkCommand(b *testing.B) {
	const statements = "dig a; curl -o b c; openssl enc -d x; "
	for name, size := range map[string]int{"10kB": 10_000, "200kB": 200_000} {
		arguments := parse(b, `{"command":`+quote(strings.Repeat(statements, size/len(statements)))+`}`)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(size))
			for b.Loop() {
				scan.Scanner{}.Arguments(nil, arguments)
			}
		})
	}
}

func BenchmarkDefinition(b *testing.B) {
	tool := toolOf(b, harmless("prose", 600))
	for b.Loop() {
		scan.Scanner{}.Definition(tool, nil)
	}
}

// BenchmarkLatency reports the 99th percentile of single scans.
func BenchmarkLatency(b *testing.B) {
	for name, size := range map[string]int{"1kB": 1_000, "100kB": 100_000} {
		const texts = 50
		text := harmless("prose", texts*size)
		var results [texts]wire.Value
		for i := range results {
			results[i] = resultOf(b, text[i*size:(i+1)*size])
		}
		b.Run(name, func(b *testing.B) {
			var took []time.Duration
			for b.Loop() {
				started := time.Now()
				scan.Scanner{}.Output(results[len(took)%texts])
				took = append(took, time.Since(started))
			}
			slices.Sort(took)
			b.ReportMetric(float64(took[len(took)*99/100].Nanoseconds()), "p99-ns")
		})
	}
}
