// Package round is a training method's view of its workers, and a worker's view of the root.
//
// A method is a loop at the root, which holds a model and no rows. It gets a [Run], through which it asks
// the workers for sums ([Op]), and to which it shows each model that it reaches ([Run.Assess]). The Run
// keeps the best model, applies the job's limits, asks for a proof when one looks possible, and ends the
// method's loop by returning a [Stop]. A method cannot set a bound: those come from package proof, on sums
// that this package asks for itself.
//
// A method does not know its engine. What an exchange costs is all that it can tell ([Costs]).
//
// A model has one weight for each feature and score, feature by feature, and then one intercept for each
// score. A worker's vectors cover only the features that it has.
package round
