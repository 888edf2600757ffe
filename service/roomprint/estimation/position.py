"""The layout of the 10 parameters that describe a microphone position, in natural units.

    C50             clarity per octave of `BANDS_HZ`, in dB
    DRR             direct-to-reverberant ratio from 300 Hz to 6 kHz, split 3 ms after the onset, in dB
    STI             speech transmission index of the reverberation alone
    STI_WITH_NOISE  the same with the recording's noise
    SNR             broadband, unweighted ratio of speech to noise, in dB

Stored observations contain these parameters, so changing the layout requires a migration.
"""

POSITION_PARAMETER_COUNT = 10
C50, DRR, STI, STI_WITH_NOISE, SNR = slice(0, 6), 6, 7, 8, 9
