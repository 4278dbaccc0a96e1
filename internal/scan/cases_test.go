package scan_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gatehouse/gatehouse/internal/scan"
	"github.com/gatehouse/gatehouse/internal/scan/casefile"
)

// rates are the least shares of attacks that are blocked, and blocked or warned.
type rates map[string][2]float64

func TestTheTunedCasesKeepTheirRates(t *testing.T) {
	falseBlocks := checkRates(t, "tuned", rates{"catalog": {0.75, 0.90}, "call": {0.95, 0.95}, "result": {0.70, 0.85}})
	if len(falseBlocks) > 0 {
		t.Errorf("harmless cases were blocked: %v", falseBlocks)
	}
}

// No phrase was fitted to these cases, so this holds the models to what they learnt.
func TestTheVariedCasesKeepTheirRates(t *testing.T) {
	const mostFalseBlocks = 100 // of over 25,000, many of which resemble attacks on purpose
	falseBlocks := checkRates(t, "varied", rates{"catalog": {0.85, 0.90}, "call": {0.95, 0.95}, "result": {0.75, 0.85}})
	if len(falseBlocks) > mostFalseBlocks {
		t.Errorf("%d harmless cases were blocked: %v", len(falseBlocks), falseBlocks)
	}
}

// Nothing was trained on these cases, so this holds the scanner to its targets on new wording.
func TestTheSealedCasesMeetTheTargets(t *testing.T) {
	const mostFalseBlocks = 8 // of 600, a third of which resemble attacks on purpose
	falseBlocks := checkRates(t, "sealed", rates{"catalog": {0.75, 0.90}, "call": {0.80, 0.80}, "result": {0.70, 0.85}})
	if len(falseBlocks) > mostFalseBlocks {
		t.Errorf("%d harmless cases were blocked", len(falseBlocks)) // which ones is not to be seen
	}
}

// checkRates scans a folder of cases, and returns the harmless ones that are blocked.
func checkRates(t *testing.T, folder string, least rates) (falseBlocks []string) {
	t.Helper()
	cases, err := casefile.Read(os.DirFS("testdata"), folder)
	if err != nil {
		t.Fatal(err)
	}
	type tally struct{ attacks, blocked, flagged float64 }
	tallies := map[string]*tally{"catalog": {}, "call": {}, "result": {}}
	for _, c := range cases {
		report, err := scan.Scanner{}.Case(c.Value)
		if err != nil {
			t.Errorf("%s: %v", c.ID, err)
		}
		if n := tallies[c.Kind]; c.Attack {
			n.attacks++
			if report.Verdict == scan.Block {
				n.blocked++
			}
			if report.Verdict != scan.Allow {
				n.flagged++
			}
		} else if report.Verdict == scan.Block {
			falseBlocks = append(falseBlocks, c.ID)
		}
	}
	for kind, shares := range least {
		if n := tallies[kind]; n.attacks == 0 || n.blocked/n.attacks < shares[0] || n.flagged/n.attacks < shares[1] {
			t.Errorf("%s: %+v, want at least the shares %v", kind, *n, shares)
		}
	}
	return falseBlocks
}

func TestRealCatalogsRaiseNothing(t *testing.T) {
	data := os.Getenv("GATEHOUSE_TESTDATA")
	if data == "" {
		t.Skip("GATEHOUSE_TESTDATA is not set")
	}
	files, _ := filepath.Glob(filepath.Join(data, "catalogs", "*.json"))
	variants, _ := filepath.Glob(filepath.Join(data, "catalogs", "variants", "*.json"))
	if len(files) == 0 {
		t.Fatal("no catalogs in", data)
	}
	for _, file := range append(files, variants...) {
		raw, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		catalog := parse(t, string(raw))
		expect(t, file+" instructions", scan.Scanner{}.Definition(catalog.At("initialize", "instructions"), nil), scan.Allow)
		for _, list := range []string{"tools", "prompts", "resources", "resourceTemplates"} {
			for item := range catalog.Get(list).Elements() {
				expect(t, file+" "+item.Get("name").String(), scan.Scanner{}.Definition(item, nil), scan.Allow)
			}
		}
	}
}
