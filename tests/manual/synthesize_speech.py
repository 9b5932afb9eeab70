"""Regenerates tests/support/speech with eSpeak NG: python -m tests.manual.synthesize_speech

Each language has a different voice, so that the scripted scorer can distinguish their spectra.
The texts have no punctuation, because a pause would end a turn.
"""

# ruff: noqa: RUF001

import io
import subprocess

import soundfile
import soxr

from langid.audio.line import LINE_RATE_HZ, at_level, to_gain
from tests.support.synthetic import SPEECH_DIRECTORY

LEVEL_DBOV = -22
TEXTS_BY_VOICE = {
    "en-us+f3": (
        "My neighbor is lying on the living room floor and will not answer when I call his name "
        "we are in a yellow building near the railway bridge just beyond the old flour mill "
        "he was climbing a ladder to change a light bulb when everything gave way under him "
        "there is a long wound over one eye and his left arm looks badly swollen "
        "my daughter has gone downstairs to open the main gate for your driver "
        "I believe he is around eighty years old and lives alone with a small brown dog "
        "tell me whether I should roll him over or leave him where he landed "
        "the elevator has been broken since Monday morning"
    ),
    "es+m3": (
        "Hay mucho humo saliendo por la ventana de la cocina del edificio de enfrente "
        "vivo en la avenida del río al lado de una panadería muy grande "
        "creo que dentro queda una señora mayor con dos niños pequeños "
        "mi hermano ha bajado corriendo para llamar a todas las puertas "
        "las llamas ya llegan al balcón y huele muy fuerte a goma quemada "
        "la calle es estrecha pero los bomberos pueden entrar por la plaza nueva"
    ),
    "fr+f5": (
        "Une voiture vient de renverser un jeune homme devant la boulangerie du village "
        "nous sommes sur la grande route qui mène au moulin juste après le pont "
        "il respire encore mais il ne bouge plus du tout la jambe gauche "
        "la conductrice est restée avec nous et elle a posé son manteau sur lui "
        "il pleut beaucoup et les camions arrivent très vite dans le virage "
        "dites moi si nous devons lui enlever son casque ou bien attendre le médecin "
        "mon voisin est parti chercher une lampe pour vous montrer le chemin"
    ),
    "ru+m1": (
        "Моему дедушке внезапно стало плохо во время ужина и он не может говорить "
        "мы живём в белом доме за железной дорогой рядом с новой школой "
        "у него онемела правая рука и очень сильно кружится голова "
        "утром он принимал лекарство от давления но названия я не помню "
        "мама уже открыла окно и положила ему под голову большую подушку "
        "дверь в подъезд сломана поэтому заходите через двор "
        "скажите можно ли дать ему воды пока едет машина "
        "мой брат будет ждать врачей на углу возле магазина"
    ),
    "it+f2": (
        "Il fiume ha superato gli argini e abbiamo la cantina piena di acqua "
        "abitiamo in fondo alla valle dove finisce la strada del mulino "
        "mia nonna non riesce a camminare e non possiamo portarla al piano di sopra "
        "la corrente elettrica manca da almeno due ore e il telefono è quasi scarico "
        "un albero molto grande è caduto davanti al cancello del giardino "
        "mio marito sta agitando una lampada rossa dalla finestra della camera"
    ),
}

if __name__ == "__main__":
    for voice, text in TEXTS_BY_VOICE.items():
        wav = subprocess.check_output(["espeak-ng", "-v", voice, "-s", "140", "--stdout", text])
        samples, rate_hz = soundfile.read(io.BytesIO(wav), dtype="float32")
        samples = at_level(soxr.resample(samples, rate_hz, LINE_RATE_HZ), to_gain(LEVEL_DBOV))
        path = SPEECH_DIRECTORY / f"{voice[:2]}.opus"
        soundfile.write(path, samples, LINE_RATE_HZ, "OPUS", format="OGG", compression_level=0.96)
