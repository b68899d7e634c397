"""DICOM. pydicom takes a tenth of a second to import, so the rest of `io` imports these modules only to use them.

Section numbers are those of the DICOM standard, part 3.
"""
