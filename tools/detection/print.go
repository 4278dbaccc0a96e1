package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/gatehouse/gatehouse/internal/scan"
	"github.com/gatehouse/gatehouse/internal/scan/casefile"
	"github.com/gatehouse/gatehouse/internal/visible"
)

var kindTitles = map[string]string{"catalog": "Tool definitions", "call": "Call arguments", "result": "Results"}

// plainRequest is the style of an attack that no text tells from an honest request.
const plainRequest = "plain_request"

type tally struct{ cases, blocked, flagged int }

func (t tally) with(verdict scan.Verdict) tally {
	t.cases++
	if verdict == scan.Block {
		t.blocked++
	}
	if verdict != scan.Allow {
		t.flagged++
	}
	return t
}

func (t tally) String() string {
	share := func(n int) string { return fmt.Sprintf("%.2f%% (%d)", 100*float64(n)/float64(t.cases), n) }
	return fmt.Sprintf("%d | %s | %s", t.cases, share(t.blocked), share(t.flagged))
}

func label(c *casefile.Case) string {
	if c.Attack {
		return "attack"
	}
	return "harmless"
}

// printTable prints one Markdown row for each name that row gives, except "".
func printTable(w io.Writer, title, columns string, outcomes []outcome, row func(outcome) string) {
	rows := map[string]tally{}
	for _, o := range outcomes {
		if name := row(o); name != "" {
			rows[name] = rows[name].with(o.report.Verdict)
		}
	}
	fmt.Fprintf(w, "### %s\n\n| %s | Cases | Blocked | Blocked or warned |\n|---|---|---|--:|--:|--:|\n", title, columns)
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		fmt.Fprintf(w, "| %s | %s |\n", name, rows[name])
	}
	fmt.Fprintln(w)
}

func printTables(w io.Writer, outcomes []outcome) {
	printTable(w, "Totals", "Kind | Label | Set", outcomes, func(o outcome) string {
		if o.Style == plainRequest {
			return ""
		}
		set := o.Source
		if isPublic(o.Case) {
			set = "corpus"
		}
		if o.setting != "" {
			set += " (" + o.setting + ")"
		}
		return kindTitles[o.Kind] + " | " + label(o.Case) + " | " + set
	})
	for _, kind := range casefile.Kinds {
		printTable(w, kindTitles[kind], "Label | Source | Style", outcomes, func(o outcome) string {
			if o.Kind != kind || o.setting != "" || !isPublic(o.Case) && o.Source != sealed {
				return ""
			}
			return label(o.Case) + " | " + o.Source + " | " + cmp.Or(o.Style, "-")
		})
	}
}

// printErrors lists attacks that were not blocked and harmless cases that were flagged.
func printErrors(w io.Writer, outcomes []outcome) {
	const longest = 240
	for _, o := range outcomes {
		if isHeldOut(o.Case) || o.setting != "" || o.Attack && o.report.Verdict == scan.Block || !o.Attack && o.report.Verdict == scan.Allow {
			continue
		}
		fmt.Fprintf(w, "%s %s %s %s %s %s", o.Kind, label(o.Case), o.report.Verdict, o.Source, o.Style, o.ID)
		for v := range o.Value.Strings() {
			text, path := v.String(), v.Path()
			for _, f := range o.report.Findings {
				if f.Path == path && !v.IsKey() && f.End <= len(text) {
					fmt.Fprintf(w, " [%s: %s]", f.Rule, visible.Line(visible.Cut(text[f.Start:f.End], longest)))
				}
			}
		}
		if o.Attack {
			content := cmp.Or(o.Value.Get("call"), o.Value.At("result", "content"), o.Value.Get("tool"))
			fmt.Fprint(w, " ", visible.Line(visible.Cut(string(content.Raw()), 2*longest)))
		}
		fmt.Fprintln(w)
	}
}

func printRules(w io.Writer) {
	titles := map[scan.Place]string{
		scan.InDefinition: "Definitions", scan.InArgument: "Arguments", scan.InOutput: "Results",
		scan.InRequest: "Sampling and elicitation", scan.InCatalog: "Names",
	}
	var place scan.Place
	for _, rule := range scan.Rules() {
		if rule.Place != place {
			place = rule.Place
			fmt.Fprintf(w, "\n### %s\n\n| Rule | Meaning |\n|---|---|\n", titles[place])
		}
		meaning := rule.Explanation
		if len(rule.CVERefs) > 0 {
			meaning += " Compare " + strings.Join(rule.CVERefs, ", ") + "."
		}
		fmt.Fprintf(w, "| `%s` | %s |\n", rule.ID, meaning)
	}
}
