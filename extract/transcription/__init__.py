"""From sound to words, with Whisper: of a clip, or of a whole conversation."""
