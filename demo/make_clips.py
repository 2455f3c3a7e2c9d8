"""Makes the synthetic demo clips: `python demo/make_clips.py`. It needs the program espeak-ng.

No person was recorded. Each clip has a sentiment, planted three times with separate noise:
in the words, in the voice's pitch and pace, and in a drawn face's mouth and brows.
"""

import csv
import io
import subprocess
import tempfile
import wave
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from PIL import Image, ImageDraw, ImageFilter

FOLDER = Path(__file__).parent
FPS, SIDE, SUPERSAMPLING = 25, 224, 2
SPLITS = ["train"] * 8 + ["valid"] * 2 + ["test"] * 2  # a speaker each, and five clips a speaker
LEVELS = (-2.4, -1.2, 0.0, 1.2, 2.4)
VOICES = ["m1", "f1", "m2", "f2", "m3", "f3", "m4", "f4", "m6", "f5", "m7", "f2"]
SUBJECTS = ["The film", "This story", "The acting", "The music", "That show", "The ending"]
VERDICTS = [
    ["terrible", "awful", "horrible"],
    ["rather dull", "a bit weak", "quite boring"],
    ["average", "ordinary", "just okay"],
    ["rather nice", "pretty good", "quite fun"],
    ["wonderful", "fantastic", "brilliant"],
]
SKINS = [(238, 196, 164), (206, 156, 118), (166, 116, 84), (224, 178, 140)]
HAIRS = [(48, 34, 26), (112, 72, 40), (28, 26, 30)]


def speak(text: str, voice: str, mood: float) -> bytes:
    """A WAV file. `mood` runs from -1 to 1; a happier voice is higher, quicker and louder."""
    settings = {
        "-v": f"en-us+{voice}",
        "-p": round(50 + 35 * mood),
        "-s": round(150 + 25 * mood),
        "-a": round(80 + 35 * mood),
    }
    command = ["espeak-ng", "--stdout", *(str(part) for pair in settings.items() for part in pair), text]
    return subprocess.run(command, capture_output=True, check=True).stdout


def loudness_by_frame(sound: bytes) -> np.ndarray:
    with wave.open(io.BytesIO(sound)) as file:
        step = file.getframerate() // FPS
        samples = np.frombuffer(file.readframes(len(sound)), np.int16).astype(float)
    loudness = samples[: len(samples) // step * step].reshape(-1, step).std(axis=1)
    return loudness / loudness.max()


def draw_face(speaker: int, mood: float, opening: float, sway: float) -> np.ndarray:
    """Coordinates are hundredths of the picture."""
    unit = SIDE * SUPERSAMPLING / 100
    skin, hair = SKINS[speaker % len(SKINS)], HAIRS[speaker % len(HAIRS)]
    shade = tuple(round(0.78 * channel) for channel in skin)
    picture = Image.new("RGB", (SIDE * SUPERSAMPLING,) * 2, (196, 206, 214))
    pen = ImageDraw.Draw(picture)

    def oval(x: float, y: float, across: float, down: float, colour: tuple[int, ...]) -> None:
        pen.ellipse([unit * edge for edge in (x + sway - across, y - down, x + sway + across, y + down)], colour)

    def points(xs: np.ndarray, ys: np.ndarray) -> list[tuple[float, float]]:
        return list(zip(unit * (xs + sway), unit * ys, strict=True))

    oval(50, 106, 40, 22, (62, 78, 112))
    oval(50, 78, 11, 14, shade)
    oval(50, 38, 26, 27, hair)
    for side in (-1, 1):
        oval(50 + side * 23, 50, 3.5, 6.5, shade)
    oval(50, 50, 22.5, 30, skin)
    along = np.linspace(-1, 1, 15)
    for side in (-1, 1):
        oval(50 + side * 9.5, 43, 6, 3.8, shade)
        oval(50 + side * 9.5, 43.5, 4.6, 2.2, (246, 246, 244))
        oval(50 + side * 9.5, 43.5, 2.1, 2.1, (58, 40, 30))
        brow = 37.5 - mood - 1.2 * (1 - along**2) + 1.4 * min(mood, 0) * along
        pen.line(points(50 + side * (10 + 5.5 * along), brow), hair, round(1.6 * unit))
    oval(50, 56, 4.6, 2.6, shade)
    oval(50, 53.5, 2.6, 3.6, skin)
    across, bulge = 50 + (9 + 2 * mood) * along, 1 - along**2
    line = 66.5 + 5 * mood * (bulge - 0.6)
    for thickness, colour in ((1.6, (172, 84, 82)), (0.3, (58, 22, 26))):
        upper, lower = line - (thickness + 0.6 * opening) * bulge, line + (thickness + 3 * opening) * bulge
        pen.polygon(points(across, upper) + points(across, lower)[::-1], colour)
    return np.asarray(picture.filter(ImageFilter.GaussianBlur(1.2)).reduce(SUPERSAMPLING))


def write_clip(path: Path, sound: bytes, speaker: int, mood: float) -> None:
    frames = [
        draw_face(speaker, mood, opening, np.sin(frame / 9 + speaker))
        for frame, opening in enumerate(loudness_by_frame(sound))
    ]
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        Path(file.name).write_bytes(sound)
        reading = f"-v error -y -f rawvideo -pix_fmt rgb24 -s {SIDE}x{SIDE} -r {FPS} -i - -i"
        writing = "-c:v libx264 -crf 23 -pix_fmt yuv420p -c:a aac -b:a 56k -movflags +faststart -bitexact"
        command = [imageio_ffmpeg.get_ffmpeg_exe(), *reading.split(), file.name, *writing.split(), str(path)]
        subprocess.run(command, input=np.stack(frames).tobytes(), check=True)


def main() -> None:
    random = np.random.default_rng(0)
    (FOLDER / "clips").mkdir(exist_ok=True)
    with (FOLDER / "clips.csv").open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["id", "media", "text", "split", "speaker", "voice", "sentiment"])
        for speaker, (split, voice) in enumerate(zip(SPLITS, VOICES, strict=True)):
            for take, level in enumerate(random.permutation(len(LEVELS))):
                sentiment = round(LEVELS[level] + random.uniform(-0.4, 0.4), 1)
                voice_mood, face_mood = (sentiment / 3 + random.normal(0, 0.15, 2)).clip(-1, 1)
                text = f"{random.choice(SUBJECTS)} was {random.choice(VERDICTS[level])}."
                name = f"s{speaker + 1:02}-{take + 1}"
                write_clip(FOLDER / "clips" / f"{name}.mp4", speak(text, voice, voice_mood), speaker, face_mood)
                pitch = "high" if voice.startswith("f") else "low"
                table.writerow([name, f"clips/{name}.mp4", text, split, f"s{speaker + 1:02}", pitch, sentiment + 0.0])


if __name__ == "__main__":
    main()
