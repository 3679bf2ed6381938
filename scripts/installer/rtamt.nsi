; The Windows installer. It installs for the current user, so it needs no administrator.
; windows.py defines VERSION, PUBLISHER, BUILD_DIRECTORY and OUTPUT_PATH.

Unicode true
ManifestDPIAware true
RequestExecutionLevel user
SetCompressor /SOLID lzma
Name "rtamt"
OutFile "${OUTPUT_PATH}"
InstallDir "$LOCALAPPDATA\Programs\rtamt"

!include LogicLib.nsh
!include MUI2.nsh

!define UNINSTALL_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\rtamt"
!define MUI_ICON "${BUILD_DIRECTORY}\icon.ico"
!define MUI_UNICON "${MUI_ICON}"
!define MUI_FINISHPAGE_RUN "$INSTDIR\rtamt-app.exe"

!insertmacro MUI_PAGE_LICENSE "${BUILD_DIRECTORY}\licenses\NOTICE.txt"
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

; Windows does not open a running executable for writing.
!macro AbortIfRunning path
  ${If} ${FileExists} "${path}"
    ClearErrors
    FileOpen $0 "${path}" a
    ${If} ${Errors}
      MessageBox MB_ICONEXCLAMATION "rtamt is running. Close it, and try again." /SD IDOK
      Abort
    ${EndIf}
    FileClose $0
  ${EndIf}
!macroend

; Takes and settings are stored elsewhere, and remain.
!macro RemoveProgram
  !insertmacro AbortIfRunning "$INSTDIR\rtamt.exe"
  !insertmacro AbortIfRunning "$INSTDIR\rtamt-app.exe"
  Delete "$INSTDIR\rtamt.exe"
  Delete "$INSTDIR\rtamt-app.exe"
  RMDir /r "$INSTDIR\_internal"
!macroend

Section
  !insertmacro RemoveProgram ; an earlier version's libraries must not be loaded
  SetOutPath "$INSTDIR"
  File /r "${BUILD_DIRECTORY}\rtamt\*"
  WriteUninstaller "$INSTDIR\uninstall.exe"
  SetOutPath "$DOCUMENTS" ; the shortcut's working directory
  CreateShortcut "$SMPROGRAMS\rtamt.lnk" "$INSTDIR\rtamt-app.exe"
  WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayName "rtamt"
  WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayVersion "${VERSION}"
  WriteRegStr HKCU "${UNINSTALL_KEY}" DisplayIcon "$INSTDIR\rtamt-app.exe"
  WriteRegStr HKCU "${UNINSTALL_KEY}" Publisher "${PUBLISHER}"
  WriteRegStr HKCU "${UNINSTALL_KEY}" UninstallString '"$INSTDIR\uninstall.exe"'
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoModify 1
  WriteRegDWORD HKCU "${UNINSTALL_KEY}" NoRepair 1
SectionEnd

Section Uninstall
  !insertmacro RemoveProgram
  Delete "$INSTDIR\uninstall.exe"
  RMDir "$INSTDIR"
  Delete "$SMPROGRAMS\rtamt.lnk"
  DeleteRegKey HKCU "${UNINSTALL_KEY}"
SectionEnd
