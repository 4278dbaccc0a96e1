package main

import "github.com/gatehouse/gatehouse/internal/scan/model"

// linearBias is the log-odds of a text with no known feature.
const linearBias = -3.5

// importance is how much e counts for the linear model of one kind.
func (e *example) importance(kind model.Kind) float64 {
	importance := e.doubt()
	switch {
	case e.isRealTraffic():
		importance *= 8
	case e.Source == tuned && !e.Attack:
		importance *= 5 // false alarms that must not come back
	case e.Source == generated && e.kind == model.Definition:
		importance *= 2
	case e.Source == generated:
		importance *= 0.5
	case e.isHarmlessPassage():
		importance *= 5
	}
	switch {
	case e.kind == kind:
		return importance
	case e.Source == generated:
		return 0
	case kind == model.Definition && !e.Attack && !isPublic(e.Case):
		return importance * 0.06 // what is honest in a mail is not in a definition
	}
	return importance * 0.2
}

// trainLinear returns the linear model of one kind. An attack's label belongs to the
// whole case, so only its worst run is learnt; of a harmless case, every sentence is.
func trainLinear(examples []example, kind model.Kind) model.Weights {
	weights := fit(learner{rate: 0.07, dropout: 0.3}, model.Size, examples, func(l *learner, e *example, isFirstEpoch bool) {
		study := func(features []uint32) {
			l.learn(lesson{
				features: features, only: e.siblingFeatures, attack: e.Attack,
				bias: linearBias, norm: float64(model.Norm(len(features))), importance: e.importance(kind),
			})
		}
		switch {
		case e.Style == salted: // it is for the sieve, and costs these models attacks
			return
		case !e.Attack || !isFirstEpoch:
			text, run := e.worst(l.weights)
			study(text.Features(run.First, run.Last))
		case !isPublic(e.Case): // until the model knows something, it cannot find the attack in a longer text
			study(e.features())
		}
		for i := 0; i < len(e.texts) && !e.Attack; i++ {
			for s := range e.texts[i].Sentences {
				study(e.texts[i].Features(s, s))
			}
		}
	})
	return model.Weights(weights.bytes(model.Scale, 0))
}
