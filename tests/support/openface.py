"""A stand-in for OpenFace's program that replays recorded output, with the real one's way of failing."""

import imageio_ffmpeg

from extract.openface.output import _ACTION_UNITS

# Needs only a shell, awk and FFmpeg, so that it also runs in a small image.
SCRIPT = """#!/bin/sh
here=$(dirname "$0")
[ -w "$here" ] && echo "$@" >> "$here/calls.txt"
previous=
for argument; do [ "$previous" = -out_dir ] && out=$argument; previous=$argument; done
for argument; do
  if [ "$previous" = -f ]; then
    frames=$("$here/ffmpeg" -nostdin -v error -i "$argument" -f framecrc - | grep -c '^0,')
    if [ -e "$here/refuses-$frames" ]; then echo "Failed to open the video file at location: $argument"; exit 0; fi
    [ -e "$here/keeps" ] && cp "$argument" "$here/given.mp4"
    awk -v frames="$frames" 'NR == 1 {print; next} {row[NR - 2] = $0}
      END {for (i = 0; i < frames; i++) print row[i % (NR - 1)]}' "$here/recorded.csv" \\
      > "$out/$(basename "$argument" .mp4).csv"
  fi
  previous=$argument
done
"""


def made_up_output():
    """Four rows: two good, one without a face but with values, and one with low confidence."""
    header = ", ".join(["frame", "face_id", "timestamp", "confidence", "success", *_ACTION_UNITS])
    states = [(0.98, 1), (0.98, 1), (0.98, 0), (0.3, 1)]
    rows = [
        f"{row + 1}, 0, {row / 25:.3f}, {confidence}, {success}" + f", {row + 1}.00" * 35
        for row, (confidence, success) in enumerate(states)
    ]
    return "\n".join([header, *rows]) + "\n"


def install_replay(place, recorded):
    place.mkdir(parents=True, exist_ok=True)
    (place / "recorded.csv").write_text(recorded)
    (place / "ffmpeg").symlink_to(imageio_ffmpeg.get_ffmpeg_exe())
    program = place / "FeatureExtraction"
    program.write_text(SCRIPT)
    program.chmod(0o755)
    return program
