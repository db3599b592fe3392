//! A recorded history beside its simulation.
